"""Cameras, registration, range and geodesy."""
