"""The user's pictures: folders, drawings and photos."""
