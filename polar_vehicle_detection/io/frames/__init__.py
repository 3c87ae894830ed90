"""Frames from folders, videos and image files."""
