"""Training of the whole-frame detector."""
