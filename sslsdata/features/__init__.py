"""Backbones, the pose finder and text embeddings."""
