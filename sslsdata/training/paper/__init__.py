"""The comparisons of the SignBD paper."""
