"""Reads and writes video. No other folder imports PyAV."""
