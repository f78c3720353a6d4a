"""A small translator, which tells whether pairs help translation."""
