"""Probe, read and cut video. No other package imports av."""
