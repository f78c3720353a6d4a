"""Selects pairs, checks them for leaks, and writes them with a data card."""
