"""Where in a frame to look."""
