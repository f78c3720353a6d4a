"""SignBD and its baselines, and their checkpoints."""
