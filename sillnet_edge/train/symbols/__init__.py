"""Training for flat symbols."""
