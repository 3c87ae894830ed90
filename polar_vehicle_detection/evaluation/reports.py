"""What each kind of `pvd evaluate` measures: its scores, and its figures."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation import plots
from polar_vehicle_detection.evaluation.average_precision import precision_recall
from polar_vehicle_detection.evaluation.confusion import Confusion
from polar_vehicle_detection.evaluation.mask_sets import count_pixels
from polar_vehicle_detection.evaluation.matching import KITTI_MIN_HEIGHT_PX, kitti_cars, matched
from polar_vehicle_detection.evaluation.mistakes import mistake_figures
from polar_vehicle_detection.evaluation.position import position_errors, with_velocities
from polar_vehicle_detection.evaluation.roc import Roc
from polar_vehicle_detection.evaluation.sets import ScoredSet, Selection
from polar_vehicle_detection.evaluation.tracking import tracking_scores
from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.io.tables.poses import Poses
from polar_vehicle_detection.io.tables.table import read_table
from polar_vehicle_detection.io.type_names import vehicle_type
from polar_vehicle_detection.stamped import VEHICLE_TYPES

logger = logging.getLogger(__name__)

WINDOW_LABELS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "positive"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "-1", "false", "no", "negative", "background"), False),
}


@dataclass(frozen=True)
class Report:
    scores: dict[str, object]
    figures: dict[str, Callable[[], Figure]]  # by file name, and drawn only when they are wanted


def detections_report(sets: Sequence[ScoredSet], min_iou: float, min_height_px: float) -> Report:
    pairs = [(one.truth, one.results) for one in sets]
    curve = precision_recall(pairs, min_iou, min_height_px)
    scores = {"iou": min_iou, "min_height_px": min_height_px, **curve.summary()}
    report = Report(scores, {"precision_recall": lambda: plots.precision_recall_plot(curve)})
    best_cut = float(curve.scores[curve.f.argmax()]) if len(curve.scores) else 0
    report.figures.update(mistake_figures(sets, min_iou, min_height_px, best_cut))
    return _with_types(report, pairs, min_iou)


def tracks_report(
    sets: Sequence[ScoredSet],
    min_iou: float,
    min_height_px: float | None,
    max_range_m: float,
    camera_xy_m: tuple[float, float],
    poses: Sequence[Poses],
) -> Report:
    kitti = sets[0].truth_format == "kitti"
    if any((one.truth_format == "kitti") != kitti for one in sets):
        raise InputError("KITTI's labels have their own rules, and cannot be pooled with others")
    if poses and len(poses) != len(sets):
        raise InputError(f"give --poses once for each of the {len(sets)} sequences, or not at all")
    pairs = [
        (_truth_in_base_frame(one, camera_xy_m, poses[number] if poses else None), one.results)
        for number, one in enumerate(sets)
    ]
    counted = [(kitti_cars(truth), tracks) for truth, tracks in pairs] if kitti else pairs
    if min_height_px is None:
        min_height_px = KITTI_MIN_HEIGHT_PX if kitti else 0
    tracking = tracking_scores(counted, min_iou, min_height_px)
    rules = {"rules": "KITTI Car" if kitti else "all vehicles", "iou": min_iou}
    report = Report(rules | tracking.summary(), {"hota": lambda: plots.hota_plot(tracking.curves)})
    shown = [replace(one, truth=truth) for one, (truth, _) in zip(sets, counted, strict=True)]
    report.figures.update(mistake_figures(shown, min_iou, min_height_px))
    if errors := position_errors(counted, min_iou, max_range_m, camera_xy_m):
        report.scores["position"] = errors.summary()
        report.figures.update(plots.position_plots(errors))
    return _with_types(report, pairs, min_iou)


def pixels_report(masks: Path, truth: Path, selection: Selection) -> Report:
    counts = count_pixels(masks, truth, selection)
    curves = {"all": counts.roc(), **counts.rocs_by_size()}
    return Report(counts.summary(), {"pixel_roc": lambda: plots.roc_plot(curves)})


def windows_report(path: Path) -> Report:
    table = read_table(path, ("truth", "score"), ())
    truth = []
    for line, cell in zip(table.lines, table.text("truth"), strict=True):
        if cell.lower() not in WINDOW_LABELS and not (cell and vehicle_type(cell)):
            raise InputError(
                f"{path}, line {line}: truth is {cell!r}, not 1, 0, a type or background"
            )
        truth.append(WINDOW_LABELS.get(cell.lower(), True))
    roc = Roc.of(np.array(truth), table.numbers("score")[:, 0])
    scores = {"vehicles": sum(truth), "background": len(truth) - sum(truth), **roc.summary()}
    return Report(scores, {"window_roc": lambda: plots.roc_plot({path.stem: roc})})


def types_report(path: Path) -> Report:
    table = read_table(path, ("truth", "type"), ())
    confusion = Confusion(table.text("truth"), table.text("type"))
    return Report(confusion.summary(), {"confusion": lambda: plots.confusion_plot(confusion)})


def _with_types(report: Report, pairs: list[tuple[BoxTable, BoxTable]], min_iou: float) -> Report:
    """Add the confusion among the vehicles that were found, if both sides give types."""
    true, given = (table.names.tolist() for table in matched(pairs, min_iou))
    if all(any(vehicle_type(name) in VEHICLE_TYPES for name in names) for names in (true, given)):
        confusion = Confusion(true, given)
        report.scores["types"] = confusion.summary()
        report.figures["confusion"] = lambda: plots.confusion_plot(confusion)
    return report


def _truth_in_base_frame(
    one: ScoredSet, camera_xy_m: tuple[float, float], poses: Poses | None
) -> BoxTable:
    """Return the truth in the base frame, with velocities wherever its positions allow."""
    truth, tracks = one.truth, one.results[np.isfinite(one.results.time_s)]
    if one.truth_format == "kitti":
        truth = replace(truth, position_m=truth.position_m + np.r_[camera_xy_m, 0])
    relative = (tracks.over_ground == 0).any()
    stated = np.isfinite(truth.velocity_mps).any() and relative == (truth.over_ground == 0).any()
    if stated or not np.isfinite(truth.position_m).any():
        return truth
    frames, rows = np.unique(tracks.frames, return_index=True)
    if len(frames) < 2:
        return truth
    if poses is None and not relative:
        if np.isfinite(tracks.velocity_mps).any():
            logger.warning("the truth has no velocities over the ground; pass --poses to find them")
        return truth
    time_s = np.interp(truth.frames, frames, tracks.time_s[rows], left=np.nan, right=np.nan)
    return with_velocities(truth, time_s, None if relative else poses)
