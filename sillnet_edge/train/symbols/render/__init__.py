"""From a drawing to plausible photos of it."""
