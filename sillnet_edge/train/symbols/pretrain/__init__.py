"""The separation phase, which makes a base."""
