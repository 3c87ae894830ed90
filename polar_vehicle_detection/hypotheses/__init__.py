"""The cues and their fusion."""
