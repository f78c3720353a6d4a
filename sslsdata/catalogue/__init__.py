"""Which recording each video is, what it is a copy of, and which split it belongs to."""
