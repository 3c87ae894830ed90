"""The box that a vehicle fills in the picture, with its derivatives.

A vehicle is a body on wheels with a smaller roof, which a raised camera's box takes in.
Lengths are in units of the vehicle's own height. A `vehicle` is (x, y, z, length, width, heading):
its footprint's centre is (x, y, z) from the camera, along the base frame's axes. Boxes lie on the
optical frame's plane z = 1.
"""

import math

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel, exact_part
from polar_vehicle_detection.tracking.filters.vehicle.sizes import roof_share

# Heights of the four outlines: the wheels', the body's two, and the roof's.
LEVELS = (0.0, 0.15, 0.6, 1.0)
WHEELS = 0.8  # their share of the length
# A vehicle that is passing the camera has corners behind it.
MIN_DEPTH = 0.1
HEADINGS = 36
ASPECT_SPREAD = 0.12
# Most vehicles lie along the road that a moving platform is on; a mast may face any way.
ALONG_ROAD_RAD = 0.15
ALONG_ROAD_ODDS = {False: 30.0, True: 1.0}


@exact_part
def outline(
    vehicle: np.ndarray, roof: float, rotation: np.ndarray, box: np.ndarray, jacobian: np.ndarray
) -> None:
    """Fill `box` (4) and its derivatives `jacobian` (4, 6).

    `roof` is the roof's share of the length, and `rotation` rotates from base to optical axes.
    """
    cos, sin = math.cos(vehicle[5]), math.sin(vehicle[5])
    for corner in range(16):
        along, across = (corner & 1) - 0.5, (corner >> 1 & 1) - 0.5
        if corner < 4:
            along *= WHEELS
        elif corner >= 12:
            along, across = along * roof, across * (0.5 + roof / 2)
        dx = along * vehicle[3] * cos - across * vehicle[4] * sin
        dy = along * vehicle[3] * sin + across * vehicle[4] * cos
        x, y, z = vehicle[0] + dx, vehicle[1] + dy, vehicle[2] + LEVELS[corner >> 2]
        depth = max(rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2] * z, MIN_DEPTH)
        for edge in range(4):
            axis = edge & 1
            value = (rotation[axis, 0] * x + rotation[axis, 1] * y + rotation[axis, 2] * z) / depth
            if corner == 0 or (value < box[edge] if edge < 2 else value > box[edge]):
                box[edge] = value
                for k in range(3):
                    jacobian[edge, k] = (rotation[axis, k] - value * rotation[2, k]) / depth
                by_x, by_y = jacobian[edge, 0], jacobian[edge, 1]
                jacobian[edge, 3] = along * (by_x * cos + by_y * sin)
                jacobian[edge, 4] = across * (by_y * cos - by_x * sin)
                jacobian[edge, 5] = by_y * dx - by_x * dy


@exact_kernel
def fit_headings(
    box: np.ndarray, length: float, width: float, roof: float, rotation: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Place a vehicle on the box's centre and height, at headings from -90 to 90 degrees.

    Return the (HEADINGS, 6) vehicles and the log of how much too wide each one's box is.
    """
    vehicles, residuals = np.zeros((HEADINGS, 6)), np.zeros(HEADINGS)
    fitted, jacobian = np.zeros(4), np.zeros((4, 6))
    for row in range(HEADINGS):
        vehicle = vehicles[row]
        vehicle[3], vehicle[4], vehicle[5] = length, width, math.pi * (row / HEADINGS - 0.5)
        right, down = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        depth = 1 / (box[3] - box[1]) + length / 2
        for _ in range(8):
            for k in range(3):
                vehicle[k] = (
                    rotation[0, k] * right + rotation[1, k] * down + rotation[2, k]
                ) * depth
            vehicle[2] -= 0.5
            outline(vehicle, roof, rotation, fitted, jacobian)
            right += 0.4 * (box[0] + box[2] - fitted[0] - fitted[2])
            down += 0.4 * (box[1] + box[3] - fitted[1] - fitted[3])
            ratio = (fitted[3] - fitted[1]) / (box[3] - box[1])
            depth = max(depth * min(max(ratio, 0.5), 2.0) ** 0.7, 0.6 * length)
        residuals[row] = math.log((fitted[2] - fitted[0]) / (box[2] - box[0]))
    return vehicles, residuals


def first_guess(
    box: np.ndarray,
    size: np.ndarray,
    rotation: np.ndarray,
    static_platform: bool,
    cut: bool = False,
    heading_rad: float | None = None,
) -> np.ndarray:
    """Return the vehicle of this size that best fills the box."""
    vehicles, residuals = fit_headings(box, size[1], size[2], float(roof_share(size[0])), rotation)
    if heading_rad is not None:
        return vehicles[np.argmin(np.abs(np.sin(vehicles[:, 5] - heading_rad)))]
    if cut:
        residuals = np.minimum(residuals, 0)
    along = np.exp(-0.5 * (vehicles[:, 5] / ALONG_ROAD_RAD) ** 2)
    prior = np.log1p(ALONG_ROAD_ODDS[static_platform] * along)
    return vehicles[np.argmax(prior - 2.5 * np.log1p((residuals / ASPECT_SPREAD) ** 2 / 4))]
