"""The commands that chain stages. The caller holds the workspace's lock."""
