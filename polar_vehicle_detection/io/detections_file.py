"""Anyone's boxes, frame by frame, for the tracker."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.frames import rate_or_assumed
from polar_vehicle_detection.io.limits import MAX_DETECTIONS_PER_FRAME
from polar_vehicle_detection.io.tables import Table, read_table
from polar_vehicle_detection.io.type_names import vehicle_type
from polar_vehicle_detection.stamped import NS_PER_S, VEHICLE_TYPES, Detections

logger = logging.getLogger(__name__)

BOX = ("x1", "y1", "x2", "y2")
PROBABILITIES = tuple(f"p_{name}" for name in VEHICLE_TYPES)
CUE_JOINER = "+"
NAMED_TYPE_PROBABILITY = 0.85
MAX_COORDINATE_PX = 1e6
MAX_FRAME = 1e15
# A longer run of frames without rows is not filled in: every track has ended by then.
MAX_EMPTY_FRAMES = 3000


@dataclass(frozen=True)
class DetectionsFile:
    """Yields (frame, Detections) in order of frame, the frames without rows included."""

    frames: list[tuple[int, Detections]]
    skipped_rows: int

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[tuple[int, Detections]]:
        return iter(self.frames)


def read_detections(path: Path, rate_hz: float | None = None) -> DetectionsFile:
    """Read our CSV, or rows of frame,x1,y1,x2,y2,score. `rate_hz` times a file without time_s."""
    table = read_table(path, ("frame", *BOX, "score"))
    values = table.numbers_or_nan("frame", *BOX, "score")
    faults = _faults(table, values)
    timed = any(table.text("time_s"))
    stamps = table.stamps_ns("time_s")
    rows_of: dict[int, list[int]] = {}
    for row in range(len(table)):
        if timed and (stamps[row] is None or abs(stamps[row] or 0) >= 2**63):
            faults.setdefault(row, f"line {table.lines[row]}: time_s is not a time in seconds")
        if row not in faults:
            rows_of.setdefault(int(values[row, 0]), []).append(row)
    interval_ns = 0 if timed or not rows_of else NS_PER_S / rate_or_assumed(table.path, rate_hz)

    probabilities, cues = _type_probabilities(table), table.text("cues")

    def detections(stamp_ns: int, rows: list[int]) -> Detections:
        supporting = tuple(tuple(filter(None, cues[row].split(CUE_JOINER))) for row in rows)
        boxes, scores = values[rows, 1:5], values[rows, 5]
        return Detections(stamp_ns, None, boxes, scores, probabilities[rows], supporting)

    frames: list[tuple[int, Detections]] = []
    for frame, rows in sorted(rows_of.items()):
        if len(rows) > MAX_DETECTIONS_PER_FRAME:
            raise InputError(
                f"{path}: frame {frame} has {len(rows)} boxes; "
                f"the limit is {MAX_DETECTIONS_PER_FRAME}"
            )
        stamp_ns = round(frame * interval_ns)
        if timed:
            stamp_ns = Counter(stamps[row] or 0 for row in rows).most_common(1)[0][0]
            for row in rows:
                if stamps[row] != stamp_ns:
                    faults[row] = f"line {table.lines[row]}: frame {frame} has another time_s too"
        if frames:
            last, last_ns = frames[-1][0], frames[-1][1].stamp_ns
            if stamp_ns < last_ns:
                logger.warning("%s: time runs backwards from frame %d to %d", path, last, frame)
            else:
                frames += [
                    (
                        empty,
                        detections(
                            last_ns + (stamp_ns - last_ns) * (empty - last) // (frame - last), []
                        ),
                    )
                    for empty in range(last + 1, min(frame, last + 1 + MAX_EMPTY_FRAMES))
                ]
        # Ordered by content, so that the order of the file's rows cannot change the result.
        rows = sorted(set(rows) - faults.keys(), key=lambda row: (-values[row, 5], *values[row]))
        frames.append((frame, detections(stamp_ns, rows)))

    if faults:
        summary = f"{len(faults)} of {len(table)} rows are bad; the first is {faults[min(faults)]}"
        if not frames:
            raise InputError(f"{path}: {summary}")
        logger.warning("%s: skipped bad rows: %s", path, summary)
    return DetectionsFile(frames, len(faults))


def _faults(table: Table, values: np.ndarray) -> dict[int, str]:
    """Return why each bad row is bad."""
    frames, boxes, scores = values[:, 0], values[:, 1:5], values[:, 5]
    faults = {
        int(row): table.fault(row, "frame", *BOX, "score")
        for row in np.flatnonzero(np.isnan(values).any(axis=1))
    }
    checks = {
        "frame is not a whole number from 0": (frames < 0)
        | (frames % 1 > 0)
        | (frames > MAX_FRAME),
        "x2 and y2 must exceed x1 and y1 (they are corners, not a width and height)": (
            (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)
        ),
        "the box is far outside any frame": (abs(boxes) > MAX_COORDINATE_PX).any(axis=1),
        "score is not from 0 to 1": (scores < 0) | (scores > 1),
    }
    for reason, failed in checks.items():
        # A fault of most rows is one of the file's form, so the other rows are not to be trusted.
        if failed.sum() > max(len(table) / 2, 10):
            raise InputError(f"{table.path}: in most rows, {reason}")
        for row in np.flatnonzero(failed):
            faults.setdefault(int(row), f"line {table.lines[row]}: {reason}")
    return faults


def _type_probabilities(table: Table) -> np.ndarray:
    """Return the stated probabilities; else those that a type's name implies; else uniform."""
    count = len(VEHICLE_TYPES)
    probabilities = np.full((len(table), count), 1 / count)
    for row, name in enumerate(map(vehicle_type, table.text("type"))):
        if name in VEHICLE_TYPES:
            probabilities[row] = (1 - NAMED_TYPE_PROBABILITY) / (count - 1)
            probabilities[row, VEHICLE_TYPES.index(name)] = NAMED_TYPE_PROBABILITY
    stated = table.numbers_or_nan(*PROBABILITIES)
    usable = (stated >= 0).all(axis=1) & (stated.sum(axis=1) > 0)
    probabilities[usable] = stated[usable] / stated[usable].sum(axis=1, keepdims=True)
    return probabilities
