"""What goes in: captions, the benchmarks, a user's folder, and the identity of footage."""
