"""The model folder: its manifest, and changes that are all or nothing."""
