"""HOTA, IDF1 and F of tracked boxes, by TrackEval."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from trackeval.metrics import CLEAR, HOTA, Identity

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation import matching
from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.io.tables.boxes import NO_ID, BoxTable


@dataclass(frozen=True)
class TrackingScores:
    """Shares from 0 to 1. HOTA and its two parts are means over IoU 0.05 to 0.95."""

    hota: float
    detection_accuracy: float
    association_accuracy: float
    idf1: float
    f: float
    precision: float
    recall: float
    mota: float
    id_switches: int
    true_boxes: int
    true_tracks: int
    tracks: int
    curves: dict[str, np.ndarray]  # IoU, and HOTA, DetA and AssA at each

    def summary(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "curves"}


def kitti_scores(sequences: Sequence[matching.Pair]) -> TrackingScores:
    """Score (KITTI labels, tracks) pairs as its 2D Car benchmark does. Every track is a car."""
    cars = [(matching.kitti_cars(truth), tracks) for truth, tracks in sequences]
    return tracking_scores(cars, 0.5, matching.KITTI_MIN_HEIGHT_PX)


def tracking_scores(
    sequences: Sequence[matching.Pair], min_iou: float = 0.5, min_height_px: float = 0
) -> TrackingScores:
    """Pool (truth, tracks) pairs. Unmatched tracked boxes under `min_height_px` are ignored."""
    prepared = [_prepare(*matching.without_ignored(p, min_iou, min_height_px)) for p in sequences]

    def total(name: str) -> int:
        return sum(data[name] for data in prepared)

    if not total("num_gt_dets"):
        raise InputError("the truth has no vehicle to track")
    settings = {"THRESHOLD": min_iou, "PRINT_CONFIG": False}
    hota, identity, clear = (
        metric.combine_sequences(dict(enumerate(map(metric.eval_sequence, prepared))))
        for metric in (HOTA(), Identity(settings), CLEAR(settings))
    )
    overlaps = (frame for data in prepared for frame in data["similarity_scores"])
    found = sum(len(matching.assign(frame, min_iou)[0]) for frame in overlaps)
    return TrackingScores(
        hota=float(hota["HOTA"].mean()),
        detection_accuracy=float(hota["DetA"].mean()),
        association_accuracy=float(hota["AssA"].mean()),
        idf1=float(identity["IDF1"]),
        f=2 * found / (total("num_gt_dets") + total("num_tracker_dets")),
        precision=found / max(total("num_tracker_dets"), 1),
        recall=found / total("num_gt_dets"),
        mota=float(clear["MOTA"]),
        id_switches=int(clear["IDSW"]),
        true_boxes=total("num_gt_dets"),
        true_tracks=total("num_gt_ids"),
        tracks=total("num_tracker_ids"),
        curves={"IoU": HOTA().array_labels} | {n: hota[n] for n in ("HOTA", "DetA", "AssA")},
    )


def _prepare(truth: BoxTable, tracks: BoxTable) -> dict[str, Any]:
    """Return a sequence in TrackEval's form."""
    rows = list(matching.frame_rows(truth, tracks))
    data: dict[str, Any] = {
        "num_timesteps": len(rows),
        "similarity_scores": [iou(truth.boxes[true], tracks.boxes[found]) for true, found in rows],
    }
    sides = ("gt", "truth", truth), ("tracker", "tracks", tracks)
    for side, (key, role, table) in enumerate(sides):
        if (table.ids == NO_ID).any():
            raise InputError(f"every box of the {role} needs an id, to score tracking")
        pairs, counts = np.unique(np.c_[table.frames, table.ids], axis=0, return_counts=True)
        if (counts > 1).any():
            frame, repeated = pairs[counts.argmax()]
            raise InputError(f"frame {frame} of the {role} has id {repeated} more than once")
        ids, compact = np.unique(table.ids, return_inverse=True)
        data[f"{key}_ids"] = [compact[pair[side]] for pair in rows]
        data[f"num_{key}_ids"], data[f"num_{key}_dets"] = len(ids), len(table)
    return data
