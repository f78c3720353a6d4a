"""Random samples of the pairs: the only decisions from which accuracy can be estimated."""
