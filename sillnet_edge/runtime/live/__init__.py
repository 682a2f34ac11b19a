"""From frames to named, tracked objects."""
