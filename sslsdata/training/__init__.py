"""Fits a network to examples, and judges it on held-out ones."""
