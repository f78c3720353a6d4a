"""Scores the pairs against true times."""
