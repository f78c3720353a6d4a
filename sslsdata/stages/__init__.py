"""The steps from a corpus to scored pairs. Each reads the workspace and writes to it, and none calls another."""
