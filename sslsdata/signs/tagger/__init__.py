"""A network that learns where signs begin."""
