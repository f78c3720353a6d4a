"""Divides each pair into sign segments, and averages its features over each."""
