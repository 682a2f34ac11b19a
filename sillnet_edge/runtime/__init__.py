"""Everything that happens on the device. Nothing here imports torch."""
