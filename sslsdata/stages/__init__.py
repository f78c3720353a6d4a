"""One file per stage. Stages meet only through the store."""
