"""Where one box alone puts a vehicle."""

import numpy as np

from polar_vehicle_detection.tracking.filters.vehicle.outline import fit_headings
from polar_vehicle_detection.tracking.filters.vehicle.sizes import roof_share

ASPECT_SPREAD = 0.12
# Most vehicles lie along the road that a moving platform is on; a mast may face any way.
ALONG_ROAD_RAD = 0.15
ALONG_ROAD_ODDS = {False: 30.0, True: 1.0}


def first_guess(
    box: np.ndarray,
    size: np.ndarray,
    rotation: np.ndarray,
    static_platform: bool,
    cut: bool = False,
    heading_rad: float | None = None,
) -> np.ndarray:
    """Return the vehicle (see `outline`) of this size that best fills the box."""
    vehicles, residuals = fit_headings(box, size[1], size[2], float(roof_share(size[0])), rotation)
    if heading_rad is not None:
        return vehicles[np.argmin(np.abs(np.sin(vehicles[:, 5] - heading_rad)))]
    if cut:
        residuals = np.minimum(residuals, 0)
    along = np.exp(-0.5 * (vehicles[:, 5] / ALONG_ROAD_RAD) ** 2)
    prior = np.log1p(ALONG_ROAD_ODDS[static_platform] * along)
    return vehicles[np.argmax(prior - 2.5 * np.log1p((residuals / ASPECT_SPREAD) ** 2 / 4))]
