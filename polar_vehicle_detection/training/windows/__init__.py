"""Training of the window networks."""
