"""Where results go. None of these can slow a live loop."""
