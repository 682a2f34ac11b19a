"""Counts things: as they cross lines, and as they lie in zones."""
