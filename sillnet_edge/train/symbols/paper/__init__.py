"""Sill-Net as it was published."""
