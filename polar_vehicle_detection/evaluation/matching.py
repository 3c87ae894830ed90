"""Which boxes count, and which result answers which true box."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from polar_vehicle_detection.geometry.boxes import areas, intersections, iou
from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.io.type_names import vehicle_type

Pair = tuple[BoxTable, BoxTable]  # truth and results
EPSILON = float(np.finfo(float).eps)
NO_ROWS = np.empty(0, int)
MAX_SHARE_IN_REGION = 0.5  # KITTI's rule for DontCare
# KITTI ignores unmatched boxes up to and including 25 px high.
KITTI_MIN_HEIGHT_PX = float(np.nextafter(25.0, np.inf))


def vehicles(table: BoxTable, also: Collection[str] = ()) -> BoxTable:
    """Keep the vehicles of every type, those of the classes in `also`, and unlabelled regions."""
    known = {*(name.lower() for name in also), "dontcare"}
    return table[np.array([n in known or vehicle_type(n) is not None for n in table.names], bool)]


def kitti_cars(truth: BoxTable) -> BoxTable:
    """Apply KITTI's rules for its Car class: vans are ignored, and other classes are not there."""
    truth = truth[np.isin(truth.names, ("car", "van")) | truth.region]
    return truth.ignoring(truth.names == "van")


def assign(overlaps: np.ndarray, min_iou: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the one-to-one pairs with the most overlap in all."""
    allowed = np.where(overlaps < min_iou - EPSILON, 0, overlaps)
    rows, columns = linear_sum_assignment(-allowed)
    paired = allowed[rows, columns] > EPSILON
    return rows[paired], columns[paired]


def frame_rows(truth: BoxTable, results: BoxTable) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield both tables' rows for each frame that has any, in order."""
    true_rows, result_rows = truth.rows_by_frame(), results.rows_by_frame()
    for frame in sorted(true_rows.keys() | result_rows.keys()):
        yield true_rows.get(frame, NO_ROWS), result_rows.get(frame, NO_ROWS)


def without_ignored(pair: Pair, min_iou: float, min_height_px: float) -> Pair:
    """Drop ignored truth and the results that match it, as KITTI does.

    Unmatched results go too if they are under `min_height_px` or mostly in an unlabelled region.
    """
    truth, results = pair
    kept = results.heights >= min_height_px
    for true_rows, rows in frame_rows(truth, results):
        boxes = results.boxes[rows]
        objects, regions = (true_rows[truth.region[true_rows] == flag] for flag in (False, True))
        inside = intersections(boxes, truth.boxes[regions]) / areas(boxes).clip(EPSILON)[:, None]
        kept[rows] &= ~(inside > MAX_SHARE_IN_REGION + EPSILON).any(axis=1)
        true, found = assign(iou(truth.boxes[objects], boxes), min_iou)
        kept[rows[found]] = ~truth.ignored[objects[true]]
    return truth[~truth.ignored], results[kept]


def matched(sequences: Sequence[Pair], min_iou: float) -> Pair:
    """Return the true boxes that were found and, row for row, the results that found them."""
    true_boxes, finders = [], []
    for truth, results in sequences:
        truth = truth[~truth.region]
        finder = np.full(len(truth), -1)
        for true_rows, rows in frame_rows(truth, results):
            true, found = assign(iou(truth.boxes[true_rows], results.boxes[rows]), min_iou)
            finder[true_rows[true]] = rows[found]
        counted = (finder >= 0) & ~truth.ignored
        true_boxes.append(truth[counted])
        finders.append(results[finder[counted]])
    return _joined(true_boxes), _joined(finders)


def _joined(tables: Sequence[BoxTable]) -> BoxTable:
    return BoxTable(*map(np.concatenate, zip(*(vars(t).values() for t in tables), strict=True)))
