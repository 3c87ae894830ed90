"""Cameras, bags, folders, videos, labels and result files."""
