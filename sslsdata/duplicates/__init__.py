"""Finds the same footage in different files. Arrays in, arrays out."""
