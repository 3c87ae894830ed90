"""Anyone's boxes, frame by frame, for the tracker."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.frames.times import GUESSED_RATE_HZ
from polar_vehicle_detection.io.tables.detection_checks import (
    check_pixels,
    check_seconds,
    class_names,
)
from polar_vehicle_detection.io.tables.table import Table, read_table
from polar_vehicle_detection.io.type_names import object_class, vehicle_type
from polar_vehicle_detection.stamped import (
    DETAIL_COLUMNS,
    MAX_DETECTIONS_PER_FRAME,
    NS_PER_S,
    VEHICLE,
    VEHICLE_TYPES,
    Detections,
)

logger = logging.getLogger(__name__)

BOX = ("x1", "y1", "x2", "y2")
PROBABILITIES = tuple(f"p_{name}" for name in VEHICLE_TYPES)
CUE_JOINER = "+"
# Enough for one box to name its type, and little enough for later boxes to outvote it.
NAMED_TYPE_PROBABILITY = 0.85
MAX_COORDINATE_PX = 1e6  # no frame is this large
MAX_FRAME = 1e15  # a float holds whole numbers exactly up to here
# Fewer rows than this cannot show a fault of the whole file.
MIN_ROWS_TO_JUDGE = 10
# A longer run of frames without rows is not filled in: every track has ended by then.
MAX_EMPTY_FRAMES = 3000


class DetectionFrames(list[tuple[int, Detections]]):
    """Each frame's number and boxes."""

    times_are_guessed = False  # neither the file nor a rate gives them


def read_detections(
    path: Path,
    rate_hz: float | None = None,
    classes: Collection[str] = (VEHICLE,),
    image_size: tuple[int, int] | None = None,
) -> DetectionFrames:
    """Read our CSV, or rows of frame,x1,y1,x2,y2,score. `rate_hz` times a file without time_s.

    Frames come in order, those without rows included. Bad rows are skipped and counted.
    Stamps may restart, as a looped recording's do. Only boxes of the `classes` are kept.
    """
    table = read_table(path, ("frame", *BOX, "score"))
    values = table.numbers_or_nan("frame", *BOX, "score")
    faults = _faults(table, values)
    check_pixels(table.path, np.delete(values[:, 1:5], list(faults), axis=0), image_size)
    frames = DetectionFrames()
    rows_of: dict[int, list[int]] = {}
    for row in sorted(set(range(len(table))) - faults.keys()):
        rows_of.setdefault(int(values[row, 0]), []).append(row)
    if any(table.text("time_s")):
        stamps_ns = _stated_stamps(table, rows_of, faults)
    else:
        frames.times_are_guessed = rate_hz is None
        interval_ns = NS_PER_S / (rate_hz or GUESSED_RATE_HZ)
        stamps_ns = {frame: round(frame * interval_ns) for frame in sorted(rows_of)}
    if faults:
        summary = f"{len(faults)} of {len(table)} rows are bad; the first is {faults[min(faults)]}"
        if not stamps_ns:
            raise InputError(f"{path}: {summary}")
        logger.warning("%s: skipped bad rows: %s", path, summary)

    names = class_names(table, classes)
    probabilities, cues = _type_probabilities(table, names), table.text("cues")
    kinds = [object_class(name) or "" for name in names]
    details = {n: table.numbers_or_nan(*c) for n, c in DETAIL_COLUMNS.items() if c[0] in table}
    for frame, stamp_ns in _with_empty_frames(table.path, stamps_ns):
        rows = [
            row for row in rows_of.get(frame, ()) if row not in faults and kinds[row] in classes
        ]
        if len(rows) > MAX_DETECTIONS_PER_FRAME:
            raise InputError(
                f"{path}: frame {frame} has {len(rows)} boxes; "
                f"the limit is {MAX_DETECTIONS_PER_FRAME}"
            )
        # Ordered by content, so that the order of the file's rows cannot change the result.
        rows.sort(key=lambda row: (-values[row, 5], *values[row]))
        supporting = tuple(tuple(filter(None, cues[row].split(CUE_JOINER))) for row in rows)
        boxes, scores = values[rows, 1:5], values[rows, 5]
        more: dict[str, Any] = {name: array[rows] for name, array in details.items()}
        more["classes"] = tuple(kinds[row] for row in rows)
        found = Detections(stamp_ns, None, boxes, scores, probabilities[rows], supporting, **more)
        frames.append((frame, found))
    return frames


def _stated_stamps(
    table: Table, rows_of: dict[int, list[int]], faults: dict[int, str]
) -> dict[int, int]:
    """Return each frame's stamp in order, and add to `faults` the rows whose time is wrong."""
    stated = [s if s is not None and abs(s) < 2**63 else None for s in table.stamps_ns("time_s")]
    if not any(stated) and any(table.stamps_ns("time_s")):
        raise InputError(f"{table.path}: time_s is too large to be in seconds; is it in ms or ns?")
    stamps_ns = {}
    for frame, rows in sorted(rows_of.items()):
        if votes := Counter(stamp for row in rows if (stamp := stated[row]) is not None):
            stamps_ns[frame] = votes.most_common(1)[0][0]
    if len(stamps_ns) > MIN_ROWS_TO_JUDGE and np.median(np.diff(list(stamps_ns.values()))) == 0:
        raise InputError(
            f"{table.path}: most frames share their time_s with the next, as if it had been "
            "rounded; save more digits, or remove the column and set rate_hz"
        )
    check_seconds(table.path, stamps_ns)
    ordered = list(stamps_ns.items())
    for (_, before), (frame, own), (_, after) in zip(
        ordered, ordered[1:], ordered[2:], strict=False
    ):
        if before <= after and not before <= own <= after:
            del stamps_ns[frame]
    for frame, rows in rows_of.items():
        for row in rows:
            if stated[row] is None:
                faults[row] = f"line {table.lines[row]}: time_s is not a time in seconds"
            elif stated[row] != stamps_ns.get(frame):
                faults[row] = f"line {table.lines[row]}: time_s disagrees with the rows around it"
    return stamps_ns


def _with_empty_frames(path: Path, stamps_ns: dict[int, int]) -> Iterator[tuple[int, int]]:
    """Yield frames and stamps, with evenly timed ones between, in which tracks must age."""
    yield from islice(stamps_ns.items(), 1)
    for (last, last_ns), (frame, stamp_ns) in pairwise(stamps_ns.items()):
        if stamp_ns < last_ns:
            logger.warning("%s: time runs backwards from frame %d to %d", path, last, frame)
        else:
            for step in range(1, min(frame - last, MAX_EMPTY_FRAMES + 1)):
                yield last + step, last_ns + (stamp_ns - last_ns) * step // (frame - last)
        yield frame, stamp_ns


def is_no_frame_number(frames: np.ndarray) -> np.ndarray:
    return (frames < 0) | (frames % 1 > 0) | (frames > MAX_FRAME)


def _faults(table: Table, values: np.ndarray) -> dict[int, str]:
    """Return why each bad row is bad."""
    frames, boxes, scores = values[:, 0], values[:, 1:5], values[:, 5]
    faults = {
        int(row): table.fault(row, "frame", *BOX, "score")
        for row in np.flatnonzero(np.isnan(values).any(axis=1))
    }
    checks = {
        "frame is not a whole number from 0": is_no_frame_number(frames),
        "x2 and y2 must exceed x1 and y1 (they are corners, not a width and height)": (
            (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)
        ),
        "the box is far outside any frame": (abs(boxes) > MAX_COORDINATE_PX).any(axis=1),
        "score is not from 0 to 1": (scores < 0) | (scores > 1),
    }
    for reason, failed in checks.items():
        # A fault of most rows is one of the file's form, so the other rows are not to be trusted.
        if failed.sum() > max(len(table) / 2, MIN_ROWS_TO_JUDGE):
            raise InputError(f"{table.path}: in most rows, {reason}")
        for row in np.flatnonzero(failed):
            faults.setdefault(int(row), f"line {table.lines[row]}: {reason}")
    return faults


def _type_probabilities(table: Table, names: list[str]) -> np.ndarray:
    """Return the stated probabilities; else those that a type's name implies; else uniform."""
    count = len(VEHICLE_TYPES)
    probabilities = np.full((len(table), count), 1 / count)
    for row, name in enumerate(map(vehicle_type, names)):
        if name in VEHICLE_TYPES:
            probabilities[row] = (1 - NAMED_TYPE_PROBABILITY) / (count - 1)
            probabilities[row, VEHICLE_TYPES.index(name)] = NAMED_TYPE_PROBABILITY
    stated = table.numbers_or_nan(*PROBABILITIES)
    usable = (stated >= 0).all(axis=1) & (stated.sum(axis=1) > 0)
    probabilities[usable] = stated[usable] / stated[usable].sum(axis=1, keepdims=True)
    return probabilities
