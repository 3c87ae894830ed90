"""Boxes as the 3D filters take them: undistorted, with what is known of each edge."""

import math

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel, exact_part
from polar_vehicle_detection.geometry.camera import Intrinsics
from polar_vehicle_detection.geometry.range import undistorted_edges
from polar_vehicle_detection.tracking.filters.box import HEIGHT, SIZE_FLOOR_PX, VALUE, WIDTH
from polar_vehicle_detection.tracking.filters.vehicle.sizes import likeliest_kind
from polar_vehicle_detection.tracking.screening import Found

# Lengths are on the optical frame's plane z = 1.
SIGHTING = np.dtype(
    [
        ("row", "i8"),  # its track's, in the table
        ("id", "i8"),
        ("confirmed", "?"),
        ("kind", "i8"),  # the likeliest row of `sizes.KINDS`
        ("edges", "f8", 4),
        ("sigmas", "f8", 4),
        ("lasting_share", "f8"),  # the error of its height that may last for a whole track
        ("hidden", "f8", 4),  # the probability that the object goes on past the edge
        ("margins", "f8", 4),  # from the edge to the frame's border
        ("looming_per_s", "f8", 2),
        ("heading_rad", "f8"),  # to start a filter with; NaN unless later frames have shown it
    ],
    align=True,
)
NO_SIGHTINGS = np.zeros(0, SIGHTING)
OUTWARD = np.array([-1.0, -1.0, 1.0, 1.0])
# Detectors stop a little short of the border: by this much, and this share of the box's height.
BORDER_PX, BORDER_SHARE = 2.5, 0.05
NEAR_SHARE = 0.08  # of a box's height: the gap that a detector leaves between touching boxes
# Many detectors box the whole of a partly hidden vehicle, so such an edge is often still true.
BEHIND_ANOTHER = 0.15
# A moving region holds shadows and neighbours too, so its edges are this much noisier.
FOREGROUND_ROUGHNESS = 4.0
# An edge's error is in part that of its last frame. This share of a stated sigma is new.
JITTER_SHARE = 0.5
# A detector whose boxes jitter more than hand-drawn ones also makes errors that last. They are this
# many times as large if it states no errors, and at least the second figure if it does.
LEAST_JITTER, LASTING_PER_JITTER = 0.007, (9.0, 4.0)
MAX_LASTING = 0.2  # a box that is further out than this is hardly of that object


class Border:
    """The frame's border. A file of boxes may not say where it is; then the boxes show it."""

    def __init__(self) -> None:
        self.box = np.zeros(4)
        self._reach = np.zeros(4)  # outwards; some detectors' boxes go past the border

    def observe(
        self, size: tuple[int, int] | None, lens: Intrinsics | None, boxes: np.ndarray
    ) -> None:
        size = size or (lens.size if lens else None)
        width, height = size or ((2 * lens.cx, 2 * lens.cy) if lens else (0, 0))
        _extend(self._reach, boxes, float(width), float(height))
        self.box[2:] = size or self._reach[2:]

    def clip(self, table: np.ndarray) -> np.ndarray:
        """Cut the tracks' boxes to the frame, and return which have anything left."""
        return _clip(table, self._reach)


@exact_kernel
def _extend(reach: np.ndarray, boxes: np.ndarray, width: float, height: float) -> None:
    reach[2], reach[3] = max(reach[2], width), max(reach[3], height)
    for n in range(len(boxes)):
        for k in range(4):
            reach[k] = max(reach[k], boxes[n, k] * OUTWARD[k])


@exact_kernel
def _clip(table: np.ndarray, reach: np.ndarray) -> np.ndarray:
    left = np.zeros(len(table), np.bool_)
    for row in range(len(table)):
        mean = table[row]["box_mean"]
        for k in range(2):
            low = max(mean[k, VALUE] - mean[WIDTH + k, VALUE] / 2, -reach[k])
            high = min(mean[k, VALUE] + mean[WIDTH + k, VALUE] / 2, reach[2 + k])
            mean[k, VALUE], mean[WIDTH + k, VALUE] = (low + high) / 2, high - low
        left[row] = mean[WIDTH, VALUE] > 0 and mean[HEIGHT, VALUE] > 0
    return left


@exact_part
def is_cut(box: np.ndarray, edge: int, border: np.ndarray) -> bool:
    return abs(box[edge] - border[edge]) <= BORDER_PX + BORDER_SHARE * (box[3] - box[1])


def sightings_of(
    table: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    found: Found,
    lens: Intrinsics,
    border: Border,
    box_noise: float,
) -> np.ndarray:
    """Return the sightings of the tracks `rows`, whose boxes are those in `columns`."""
    sightings = np.empty(len(rows), SIGHTING)
    sightings["edges"] = undistorted_edges(found.boxes[columns], lens)
    _fill(sightings, table, rows, columns, found, border.box, box_noise)
    return sightings


@exact_kernel
def _fill(
    sightings: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    found: Found,
    border: np.ndarray,
    box_noise: float,
) -> None:
    for n in range(len(rows)):
        seen, column, box = sightings[n], columns[n], found.boxes[columns[n]]
        track = table[rows[n]]
        seen["row"], seen["id"], seen["heading_rad"] = rows[n], track["id"], math.nan
        seen["kind"] = likeliest_kind(track["object_class"], track["types"])
        seen["confirmed"] = track["confirmed"] and not found.foreground_only[column]
        for k in range(4):
            axis = k % 2
            size_px = box[axis + 2] - box[axis]
            per_px = (seen["edges"][axis + 2] - seen["edges"][axis]) / size_px
            sigma_px = box_noise * (size_px + SIZE_FLOOR_PX)
            if found.foreground_only[column]:
                sigma_px *= FOREGROUND_ROUGHNESS
            stated_px, hidden = found.edge_sigmas_px[column, k], found.edges_hidden[column, k]
            if 0 < stated_px < math.inf:
                sigma_px = math.sqrt((sigma_px**2 + (JITTER_SHARE * stated_px) ** 2) / 2)
            seen["sigmas"][k], seen["margins"][k] = (
                sigma_px * per_px,
                abs(box[k] - border[k]) * per_px,
            )
            seen["hidden"][k] = (
                1.0 if is_cut(box, k, border) else hidden if 0 <= hidden <= 1 else 0.0
            )
        height_px, stated = box[3] - box[1], found.edge_sigmas_px[column]
        jitter = max(seen["sigmas"][3] / (seen["edges"][3] - seen["edges"][1]) - LEAST_JITTER, 0.0)
        stated_share = math.hypot(stated[1], stated[3]) / height_px
        seen["lasting_share"] = min(LASTING_PER_JITTER[0] * jitter, MAX_LASTING)
        if 0 < stated_share < math.inf:
            seen["lasting_share"] = min(
                max(stated_share, LASTING_PER_JITTER[1] * jitter), MAX_LASTING
            )
        for k in range(2):
            seen["looming_per_s"][k] = found.looming_per_s[column, k]
        # A nearer object's box reaches lower. Look for one just outside the middle of each edge.
        reach, x, y = NEAR_SHARE * (box[3] - box[1]), (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        across, down = (
            (box[0] - reach, x, box[2] + reach, x),
            (y, box[1] - reach, y, box[3] + reach),
        )
        for other in columns:
            near = found.boxes[other]
            if near[3] > box[3] and near[1] < down[3]:
                for k in range(4):
                    if near[0] < across[k] < near[2] and near[1] < down[k] < near[3]:
                        seen["hidden"][k] = max(seen["hidden"][k], BEHIND_ANOTHER)
