"""Reads a corpus into pieces.parquet, and imports its features."""
