"""The default 3D filter."""
