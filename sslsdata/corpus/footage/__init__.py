"""Which videos show the same footage, and the ids, exclusions and splits that follow from it."""
