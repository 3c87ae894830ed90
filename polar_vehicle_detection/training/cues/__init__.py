"""Training of the thermal and polarimetric cues' networks."""
