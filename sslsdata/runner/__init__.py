"""Runs heavy work in worker processes, on GPUs or on a Ray cluster."""
