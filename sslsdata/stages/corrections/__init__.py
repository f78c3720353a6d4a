"""Reads decisions from review files and ELAN files into the workspace's log of corrections."""
