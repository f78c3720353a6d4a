"""Turn a corpus on disk into pieces."""
