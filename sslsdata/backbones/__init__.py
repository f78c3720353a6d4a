"""Backbones, which turn pictures into feature vectors. Only the ones that need torch import it."""
