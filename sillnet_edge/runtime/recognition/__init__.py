"""Finding, naming and tracking on frames."""
