"""Calibration of a polarimeter against a blackbody and a polariser."""
