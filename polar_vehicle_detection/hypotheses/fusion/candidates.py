"""From the cues' regions to one short list of candidate vehicles."""

import numpy as np

from polar_vehicle_detection.geometry.boxes import iou, suppress
from polar_vehicle_detection.hypotheses.regions import MIN_SIDE_PX, box_means, find_regions
from polar_vehicle_detection.stamped import Hypothesis

SAME_VEHICLE_IOU = 0.5  # the PASCAL criterion
# A marked area may be part of a vehicle or several, so its box counts for less than a fitted one.
AREA_SCORE = 0.25
MIN_SCORE = 0.05  # low, as recognition judges the candidates
# Lower boxes than this share of the frame are too small to classify, so they give way.
FULL_HEIGHT_SHARE = 0.04


def merge_candidates(
    proposals: list[tuple[np.ndarray, np.ndarray]],
    confidence: np.ndarray,
    image_size: tuple[int, int],
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best `count` boxes and their scores, from each cue's (boxes, scores).

    Boxes of one vehicle are averaged. With s_i the best score that cue i gives that vehicle,
    score = sqrt((1 - prod(1 - s_i)) * mean fused confidence in the box).
    """
    areas = find_regions(confidence, image_size)
    proposals = [*proposals, (areas, np.full(len(areas), AREA_SCORE))]
    boxes = np.clip(np.vstack([boxes for boxes, _ in proposals]), 0, np.tile(image_size, 2))
    scores = np.concatenate([scores for _, scores in proposals])
    sources = np.repeat(np.arange(len(proposals)), [len(scores) for _, scores in proposals])
    usable = ((boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= MIN_SIDE_PX) & (scores > 0)
    boxes, scores, sources = boxes[usable], scores[usable], sources[usable]

    agreeing_scores = (iou(boxes, boxes) > SAME_VEHICLE_IOU) * scores
    boxes = agreeing_scores**2 @ boxes / (agreeing_scores**2).sum(axis=1, keepdims=True)
    all_wrong = np.ones(len(boxes))
    for source in np.unique(sources):
        all_wrong *= 1 - agreeing_scores[:, sources == source].max(axis=1)
    scores = np.sqrt((1 - all_wrong) * box_means(confidence, boxes, image_size) / 255)
    scores *= np.minimum((boxes[:, 3] - boxes[:, 1]) / (FULL_HEIGHT_SHARE * image_size[1]), 1)
    overlapping = iou(boxes, boxes) > SAME_VEHICLE_IOU
    kept = suppress(scores, lambda best, rest: overlapping[best, rest], count)
    kept = kept[scores[kept] >= MIN_SCORE]
    return boxes[kept], scores[kept]


def add_candidates(real: Hypothesis, every: Hypothesis) -> tuple[np.ndarray, np.ndarray]:
    """Return all of `real`'s boxes, with no score lowered, and `every`'s others. Best first."""
    same = iou(real.regions, every.regions) > SAME_VEHICLE_IOU
    raised = np.maximum(real.region_scores, (same * every.region_scores).max(axis=1, initial=0))
    new = ~same.any(axis=0)
    boxes = np.vstack([real.regions, every.regions[new]])
    scores = np.append(raised, every.region_scores[new])
    order = np.argsort(-scores, kind="stable")
    return boxes[order], scores[order]
