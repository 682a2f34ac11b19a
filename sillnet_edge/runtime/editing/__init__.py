"""Changes a model's classes. Only the bank changes, so there is no torch and no new engine."""
