"""Signs that a table of boxes is in other units, or of other things, than the tracker takes."""

import logging
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.tables.table import Table
from polar_vehicle_detection.io.type_names import object_class
from polar_vehicle_detection.stamped import NS_PER_S

logger = logging.getLogger(__name__)

MAX_SHARE_VALUE = 1.5  # a box in shares of the frame may hang over its edge
# A vehicle that leaves the picture may be boxed whole, so some centres are outside, but few boxes.
MAX_CENTRES_OUTSIDE, MAX_BOXES_OUTSIDE = 0.25, 0.05
# In milliseconds, even a camera of 250 Hz steps this far. Nothing can be tracked so slowly.
MAX_INTERVAL_S = 4
CLASS_COLUMNS = ("type", "class_name", "name", "label", "category", "class", "cls", "class_id")
MAX_CLASSES_NAMED = 5


def check_pixels(path: Path, boxes: np.ndarray, image_size: tuple[int, int] | None) -> None:
    if not len(boxes):
        return
    if abs(boxes).max() <= MAX_SHARE_VALUE:
        raise InputError(
            f"{path}: the boxes run from 0 to 1; multiply them by the frame's width and height, "
            "to give pixels"
        )
    centres, first_corners = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, :2]
    outside = [(at > (image_size or np.inf)).any(axis=1).mean() for at in (centres, first_corners)]
    if image_size and (outside[0] > MAX_CENTRES_OUTSIDE or outside[1] > MAX_BOXES_OUTSIDE):
        raise InputError(
            "{}: the boxes reach to {:.0f}x{:.0f}, outside the camera's {}x{} frames; are they for "
            "another image size than the lens?".format(path, *boxes[:, 2:].max(axis=0), *image_size)
        )


def check_seconds(path: Path, stamps_ns: dict[int, int]) -> None:
    """`stamps_ns` are by frame, in order."""
    if len(stamps_ns) > 2:
        intervals_s = np.diff(list(stamps_ns.values())) / np.diff(list(stamps_ns)) / NS_PER_S
        if (usual_s := np.quantile(intervals_s, 0.5, method="lower")) >= MAX_INTERVAL_S:
            raise InputError(
                f"{path}: its frames are {usual_s:g} s apart; is time_s in milliseconds? "
                "It must be in seconds"
            )


def class_names(table: Table, wanted: Collection[str]) -> list[str]:
    """Return each row's class as the file names it, and count those that are not `wanted`."""
    columns = {name: table.text(name) for name in CLASS_COLUMNS if any(table.text(name))}
    numeric = [name for name in columns if np.isfinite(table.numbers_or_nan(name)).any()]
    # Beside `type`, which is ours, a column such as `name` may hold anything.
    named = [
        name
        for name, cells in columns.items()
        if name not in numeric and (name == "type" or any(map(object_class, filter(None, cells))))
    ]
    if not named and numeric and len(set(columns[numeric[0]])) > 1:
        raise InputError(
            f"{table.path}: {numeric[0]} holds numbers, which mean other things to each detector; "
            "give names such as car in a column `type`, or keep only the vehicles' rows"
        )
    names = columns[named[0]] if named else [""] * len(table)
    if others := Counter(name for name in names if object_class(name) not in wanted):
        counts = ", ".join(f"{n} {name}" for name, n in others.most_common(MAX_CLASSES_NAMED))
        logger.warning(
            "%s: left out %d boxes of other classes: %s", table.path, others.total(), counts
        )
    return names
