"""Pixels and geometry, with no knowledge of models."""
