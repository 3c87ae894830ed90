"""Drafting and checking a rig, and signs of wrong input."""
