"""A user's own folder of videos and captions."""
