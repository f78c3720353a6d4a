"""The sources of evidence about where sentences lie, one file each."""
