"""Where one box alone puts a vehicle."""

import numpy as np

from polar_vehicle_detection.geometry.vehicle_box import fit_headings
from polar_vehicle_detection.tracking.filters.vehicle.sizes import roof_share

ASPECT_SPREAD = 0.12
# Most vehicles lie along the road that a moving platform is on; a mast may face any way.
ALONG_ROAD_RAD = 0.15
ALONG_ROAD_ODDS = {False: 30.0, True: 1.0}


def first_guess(
    box: np.ndarray,
    form: np.ndarray,
    turn: np.ndarray,
    static_platform: bool,
    cut: bool = False,
    heading_rad: float | None = None,
) -> np.ndarray:
    """Return the vehicle (see `geometry.vehicle_box`) of this form that best fills the box."""
    vehicles, misfits = fit_headings(box, form[1], form[2], float(roof_share(form[0])), turn)
    if heading_rad is not None:
        return vehicles[np.argmin(np.abs(np.sin(vehicles[:, 5] - heading_rad)))]
    if cut:
        misfits = np.minimum(misfits, 0)
    along = np.exp(-0.5 * (vehicles[:, 5] / ALONG_ROAD_RAD) ** 2)
    prior = np.log1p(ALONG_ROAD_ODDS[static_platform] * along)
    return vehicles[np.argmax(prior - 2.5 * np.log1p((misfits / ASPECT_SPREAD) ** 2 / 4))]
