"""Solid things, learnt from photos."""
