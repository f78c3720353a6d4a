"""Computes each piece's visual features."""
