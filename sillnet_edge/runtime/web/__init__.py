"""The page that shows the live picture and teaches the model."""
