"""What the main job never calls: the paper's tables, the translation probe and sign tokens."""
