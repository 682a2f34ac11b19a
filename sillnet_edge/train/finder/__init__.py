"""Training the finder, which says where symbols are without saying what they are."""
