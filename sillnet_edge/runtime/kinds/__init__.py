"""All that differs between flat symbols and solid objects."""
