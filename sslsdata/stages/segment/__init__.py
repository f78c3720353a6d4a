"""Scores each piece, decodes it into spans and cuts the clips."""
