"""Training from features and captions alone."""
