"""Mosaics to calibrated Stokes images."""

from polar_vehicle_detection.polarimetry.images import StokesImages, stokes

__all__ = ["StokesImages", "stokes"]
