"""Trains the networks, with and without labels."""
