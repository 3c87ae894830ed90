"""Checks that labels are for the same frames as the results.

Labels are refused only on evidence that a poor method could not give. Other doubts are warnings.
"""

import logging
from dataclasses import replace
from typing import NoReturn

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation.matching import frame_rows
from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.io.tables.boxes import BoxTable

logger = logging.getLogger(__name__)

# Fewer boxes than this cannot show that a poor match is the labels' fault.
MIN_BOXES = 20
MAX_SHARE_OUTSIDE_FRAME = 0.02  # allows for a labeller's slips
# Results may start before the labels do, and a poor method may stop finding things early.
MAX_SHARE_UNLABELLED, MAX_SHARE_UNREACHED = 0.25, 0.5
# Labels are taken to be wrong if a simple change multiplies the share that matches by this gain,
# and brings it over this share. No KITTI drive's own labels do that.
TELLING_GAIN, TELLING_SHARE = 2.0, 0.3
GOOD_PRECISION = 0.8  # of a method that makes few false boxes
MIN_SHARE = 0.02  # the noise in a share of a few hundred boxes
LOOSE_IOU = 0.3  # passes the loose boxes of some public sets
CYCLIC_SHIFTS = (0.2, 0.4, 0.6, 0.8)  # as shares of the recording, far from the true frame
SAMPLED_FRAMES = 60  # bounds the time taken
SHIFTS = (-1, 1)  # counting from 0 or from 1
SCALES = (1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 2, 2, 3, 4)  # the usual ways to resize a video
MIN_RESIZING = 0.05  # from 512 rows to 480 is more; less is a method's own error
SPAN_HINT = "pass --span FIRST LAST to say which frames to score"


def refuse(reason: str) -> NoReturn:
    raise InputError(f"the labels do not fit the frames: {reason}")


def check_inside(boxes: np.ndarray, sizes: np.ndarray, whose: str) -> None:
    """Refuse boxes that lie beyond their frames, whose width and height are in `sizes`."""
    sizes = np.broadcast_to(sizes, (len(boxes), 2))
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    # One vehicle leaving the frame may be boxed whole, but none is wholly outside.
    beyond, outside = (centres > sizes).any(axis=1), (boxes[:, :2] > sizes).any(axis=1)
    too_many_beyond = beyond.sum() > max(len(boxes) / 4, MIN_BOXES)
    if too_many_beyond or outside.sum() > MAX_SHARE_OUTSIDE_FRAME * len(boxes):
        width, height = sizes[beyond.argmax()]
        refuse(f"{beyond.sum()} {whose} boxes lie outside the {width:g}x{height:g} frame")
    if len(boxes) and abs(boxes).max() <= 1.5:  # a box may reach beyond the frame
        refuse(f"the {whose} boxes are in shares of the frame, not in pixels")


def check_span(truth: BoxTable, results: BoxTable, frame_count: int | None) -> None:
    """Refuse labels that go on after the recording, or that cover only a part of it."""
    first, last = truth.frames.min(), truth.frames.max()
    if frame_count is not None and last >= frame_count:
        refuse(
            f"they go to frame {last}, but the recording's last is {frame_count - 1}; "
            f"pass --first-frame if they do not count from 0, or {SPAN_HINT}"
        )
    if not len(results):
        return
    start, end = results.frames.min(), results.frames.max()
    spans = f"they cover frames {first} to {last}, and the results {start} to {end}; {SPAN_HINT}"
    is_labelled = (results.frames >= first) & (results.frames <= last)
    if np.sum(~is_labelled) > max(MAX_SHARE_UNLABELLED * len(results), MIN_BOXES):
        # A method that is mostly right where there are labels is not mostly wrong elsewhere.
        if _share_matched(results[is_labelled], truth, LOOSE_IOU) > GOOD_PRECISION or first > end:
            refuse(spans)
        logger.warning(
            "many results are outside the labelled frames, and count as false: %s", spans
        )
    unreached = np.sum((truth.frames < start) | (truth.frames > end))
    if frame_count is None and unreached > max(MAX_SHARE_UNREACHED * len(truth), MIN_BOXES):
        logger.warning(
            "most labels are outside the results' frames, and count as missed: %s", spans
        )


def _share_matched(boxes: BoxTable, others: BoxTable, min_iou: float) -> float:
    best = [
        iou(boxes.boxes[own], others.boxes[other]).max(axis=1, initial=0)
        for own, other in frame_rows(boxes, others)
    ]
    return float(np.sum(np.concatenate(best) >= min_iou)) / max(len(boxes), MIN_BOXES)


def check_agreement(truth: BoxTable, results: BoxTable, sequence: bool) -> None:
    """Refuse labels that match far better at another scale, or counted from another frame."""
    truth = truth[~truth.region]
    if min(len(truth), len(results)) < MIN_BOXES:
        return
    frames = np.unique(results.frames)
    sample = results[np.isin(results.frames, frames[:: -(-len(frames) // SAMPLED_FRAMES)])]

    def share(labels: BoxTable, min_iou: float = 0.5) -> float:
        return _share_matched(labels[np.isin(labels.frames, sample.frames)], sample, min_iou)

    extent = results.boxes[:, 2:].max(axis=0) / np.maximum(truth.boxes[:, 2:].max(axis=0), 1e-9)
    is_resized = abs(extent - 1).max() > MIN_RESIZING
    shares = {}
    for x, y in (*zip(SCALES, SCALES, strict=True), extent if is_resized else (1, 1)):
        change = f"scaled by {x:.3g} across and {y:.3g} down; are they for another image size?"
        shares[change] = share(replace(truth, boxes=truth.boxes * (x, y, x, y)))
    ends = (results.frames.min() - truth.frames.min(), results.frames.max() - truth.frames.max())
    # A method that lags matches moved labels too, but its last frame is still theirs.
    for shift in {*ends, *SHIFTS} if sequence and ends[1] else ():
        change = f"moved by {shift:+d} frames; do they count from another frame (--first-frame)?"
        shares[change] = share(replace(truth, frames=truth.frames + shift))
    best, given = max(shares, key=shares.__getitem__), share(truth)
    if shares[best] > max(TELLING_GAIN * given, TELLING_SHARE):
        refuse(f"{given:.0%} of them match a result, but {shares[best]:.0%} do when {best}")
    # Any two street scenes share some boxes, so the measure is the labels of the wrong frames.
    labelled, order = np.unique(truth.frames, return_inverse=True)
    wrong = [np.roll(labelled, round(part * len(labelled)))[order] for part in CYCLIC_SHIFTS]
    chance = np.mean([share(replace(truth, frames=frames), LOOSE_IOU) for frames in wrong])
    given = share(truth, LOOSE_IOU)
    if given < TELLING_SHARE and given <= TELLING_GAIN * chance + MIN_SHARE:
        logger.warning(
            f"{given:.0%} of the labels are near a result, and {chance:.0%} by chance: either the "
            "method is poor, or the labels are for another recording"
        )
