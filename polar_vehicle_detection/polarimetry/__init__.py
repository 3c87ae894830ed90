"""Mosaics to calibrated Stokes images."""
