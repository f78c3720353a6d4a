"""One file for each source of evidence, and the cut that gathers them."""
