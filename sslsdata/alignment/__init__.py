"""Arrays in, spans out. Nothing here knows of videos or of the workspace."""
