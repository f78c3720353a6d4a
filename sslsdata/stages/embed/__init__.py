"""Computes each caption's token vectors."""
