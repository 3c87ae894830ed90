"""Finding vehicles in a frame, and telling their type."""
