"""Training: the only package that needs torch."""
