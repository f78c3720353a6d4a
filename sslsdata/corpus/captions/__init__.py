"""Caption files and users' tables."""
