"""How a track looks, in the overlay, the markers and the report alike."""

import colorsys

import numpy as np

from polar_vehicle_detection.site.counts import KMH_PER_MPS
from polar_vehicle_detection.stamped import UNKNOWN_TYPE, Track

GOLDEN_RATIO = 0.618034
# The radius, in standard deviations, that holds 95% of a two-dimensional Gaussian.
SIGMAS_95 = np.sqrt(-2 * np.log(0.05))
_CIRCLE = np.array([np.cos(np.linspace(0, 2 * np.pi, 25)), np.sin(np.linspace(0, 2 * np.pi, 25))])


def track_colour(track_id: int) -> tuple[int, ...]:
    """Return blue, green and red; neighbouring ids get distant hues."""
    colour = colorsys.hsv_to_rgb(track_id * GOLDEN_RATIO % 1, 0.7, 1)
    return tuple(round(255 * value) for value in reversed(colour))


def label(track: Track, camera_m: np.ndarray, in_kmh: bool = False) -> str:
    words = [f"#{track.id}"]
    if track.type != UNKNOWN_TYPE:
        words.append(track.type)
    if track.position_m is not None:
        words.append(f"{np.linalg.norm(track.position_m[:2] - camera_m):.0f} m")
    if track.velocity_mps is not None:
        speed_mps = np.linalg.norm(track.velocity_mps)
        words.append(f"{KMH_PER_MPS * speed_mps:.0f} km/h" if in_kmh else f"{speed_mps:.0f} m/s")
    return " ".join(words)


def uncertainty_outline(position_m: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the closed (N, 3) outline of the 95% ellipse on the ground."""
    variances, axes = np.linalg.eigh(covariance[:2, :2])
    offsets = SIGMAS_95 * (axes * np.sqrt(np.maximum(variances, 0))) @ _CIRCLE
    return position_m + np.column_stack([offsets.T, np.zeros(_CIRCLE.shape[1])])
