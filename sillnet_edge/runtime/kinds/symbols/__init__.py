"""Flat, printed things, learnt from drawings."""
