"""The box that a vehicle fills in the picture, with its derivatives.

A vehicle is a body on wheels with a smaller roof, which a raised camera's box takes in.
Lengths are in units of the vehicle's own height. A `vehicle` is (x, y, z, length, width, heading):
its footprint's centre is (x, y, z) from the camera, along the base frame's axes. Boxes lie on the
optical frame's plane z = 1.
"""

import math

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_part

# Heights of the four outlines: the wheels', the body's two, and the roof's.
LEVELS = (0.0, 0.15, 0.6, 1.0)
WHEELS = 0.8  # their share of the length
# A vehicle that is passing the camera has corners behind it.
MIN_DEPTH = 0.1
X, Y, Z, LENGTH, WIDTH, HEADING = range(6)
HEADINGS = 24
ASPECT_SPREAD = 0.12  # of the log of a box's width over its height, at one heading
LANE_RAD = 0.15  # the spread of headings along a lane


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
                by_x, by_y = jacobian[edge, X], jacobian[edge, Y]
                jacobian[edge, LENGTH] = along * (by_x * cos + by_y * sin)
                jacobian[edge, WIDTH] = across * (by_y * cos - by_x * sin)
                jacobian[edge, HEADING] = by_y * dx - by_x * dy


@exact_part
def roof_share(inverse_height: float) -> float:
    """Return the roof's share of the length: about half on a car, and all of it on a lorry."""
    return min(max(1 - 2 * (inverse_height - 0.38), 0.6), 1.0)


@exact_part
def place_on_box(
    vehicle: np.ndarray,
    roof: float,
    rotation: np.ndarray,
    box: np.ndarray,
    cut: np.ndarray,
    z: float,
) -> float:
    """Move a vehicle until it fills the box's uncut edges; return the log of its excess width.

    Its distance comes from the box's size, or, if `z` is negative, from its foot standing there.
    """
    fitted, jacobian, centre = np.zeros(4), np.zeros((4, 6)), np.zeros(2)
    centre[0], centre[1] = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    depth = 1 / (box[3] - box[1]) + vehicle[LENGTH] / 2
    axis = 0 if (cut[1] or cut[3]) and not (cut[0] or cut[2]) else 1
    for _ in range(8):
        for k in range(3):
            ray = rotation[0, k] * centre[0] + rotation[1, k] * centre[1] + rotation[2, k]
            vehicle[k] = ray * depth
        vehicle[Z] -= 0.5
        outline(vehicle, roof, rotation, fitted, jacobian)
        for k in range(2):
            share = 0.5 + (int(cut[k + 2]) - int(cut[k])) / 2  # of the first edge
            if k == 1 and z < 0:
                share = 0.0
            errors = box[k] - fitted[k], box[k + 2] - fitted[k + 2]
            centre[k] += 0.8 * (share * errors[0] + (1 - share) * errors[1])
        ratio = (fitted[axis + 2] - fitted[axis]) / (box[axis + 2] - box[axis])
        if z < 0 and vehicle[Z] < 0:
            ratio = z / vehicle[Z]
        depth = max(depth * min(max(ratio, 0.5), 2.0) ** 0.7, 0.6 * vehicle[LENGTH])
    aspect = (fitted[2] - fitted[0]) / (fitted[3] - fitted[1])
    return math.log(aspect * (box[3] - box[1]) / (box[2] - box[0]) + 1e-9)


@exact_part
def likeliest_heading(
    vehicle: np.ndarray,
    roof: float,
    rotation: np.ndarray,
    box: np.ndarray,
    cut: np.ndarray,
    lane_rad: float,
    lane_odds: float,
) -> float:
    """Return the heading at which a vehicle of this size best fills the box."""
    best, best_score = lane_rad, -math.inf
    for step in range(HEADINGS):
        from_lane = math.pi * (step / HEADINGS - 0.5)
        vehicle[HEADING] = lane_rad + from_lane
        excess = place_on_box(vehicle, roof, rotation, box, cut, 0.0)
        if (excess > 0 and (cut[0] or cut[2])) or (excess < 0 and (cut[1] or cut[3])):
            excess = 0.0
        score = math.log1p(lane_odds * math.exp(-0.5 * (from_lane / LANE_RAD) ** 2))
        score -= 1.5 * math.log1p((excess / ASPECT_SPREAD) ** 2 / 4)
        if score > best_score:
            best, best_score = vehicle[HEADING], score
    return best
