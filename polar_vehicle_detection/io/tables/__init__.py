"""CSV and text tables."""
