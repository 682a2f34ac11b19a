"""Checks that this machine can run the product, by trying each part, and says how to fix it."""
