"""Training: the only package that may need torch. Fitting drawings does not."""
