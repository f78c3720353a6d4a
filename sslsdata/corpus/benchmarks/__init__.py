"""The public corpora, as their makers distribute them."""
