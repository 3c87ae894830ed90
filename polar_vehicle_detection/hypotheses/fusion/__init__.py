"""Fusion of the cues into one map and a short list of candidates."""
