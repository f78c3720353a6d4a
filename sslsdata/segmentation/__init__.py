"""Labels, decoders and metrics: arrays in, arrays out, no I/O."""
