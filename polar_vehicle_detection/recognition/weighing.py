"""Weigh the detector's boxes against the cues and a window classifier, in log odds.

log odds = the detector's + the cues' evidence + the window's. What was learnt on the simulator
is summed apart and is never negative, so it cannot weaken or remove what the rest has found.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from polar_vehicle_detection.geometry.boxes import areas, intersections, iou, suppress
from polar_vehicle_detection.hypotheses.cue import CueTraits
from polar_vehicle_detection.recognition.windows import Planes, WindowClassifier
from polar_vehicle_detection.recognition.windows.network import WindowNetwork
from polar_vehicle_detection.recognition.windows.views import under
from polar_vehicle_detection.stamped import Hypothesis

# The detector's weakest box that other evidence may raise, and its opinion where it has no box.
WEAKEST_SCORE, UNSEEN_SCORE = 0.05, 0.03
# From this score a box stands without the simulator's word, and explains the candidates on it.
CONFIDENT_SCORE = 0.4
# A cue gives all of its evidence to a box of which it marks this share.
FULL_SHARE = 0.6
# What comes this far looks more like a vehicle than the background that a window model was
# calibrated on, so its log odds are evidence only above this.
NEUTRAL_LOG_ODDS, SIMULATED_NEUTRAL_LOG_ODDS = 2.0, 3.0
# These bound the time of a frame.
MAX_RESCORED_BOXES, MAX_CANDIDATES, MIN_CANDIDATE_SCORE = 24, 4, 0.25
MIN_WINDOW_PX = 12
# A box repeats another above this IoU, and is a part of one that holds this share of it.
SAME_VEHICLE_IOU, PART_SHARE = 0.4, 0.75


class Found(NamedTuple):
    boxes: np.ndarray
    scores: np.ndarray
    simulation_only: np.ndarray


def marked_shares(fused: Hypothesis, boxes: np.ndarray) -> np.ndarray:
    """Return the (N, live cues) share of each box that each cue marks."""
    shares = np.zeros((len(boxes), len(fused.live_cues)))
    if fused.support is not None:
        for row, box in zip(shares, boxes, strict=True):
            bits = under(fused.support, box, fused.image_size)
            row[:] = [np.count_nonzero(bits >> bit & 1) / bits.size for bit in range(len(row))]
    return shares


def covered(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Say for each (box, other) whether the box is the other's vehicle again, or a part of it."""
    is_part = intersections(boxes, others) > PART_SHARE * areas(boxes)[:, None]
    return is_part | (iou(boxes, others) > SAME_VEHICLE_IOU)


def vehicle_probabilities(model: WindowClassifier, planes: Planes, boxes: np.ndarray) -> np.ndarray:
    if not len(boxes):
        return np.empty(0)
    return model.probabilities(planes, boxes)[:, model.classes.index("vehicle")]


def weigh(
    boxes: np.ndarray,
    scores: np.ndarray,
    fused: Hypothesis,
    traits: Sequence[CueTraits],
    model: WindowClassifier | None,
    planes: Planes,
) -> Found:
    """Return the detector's boxes, which come best first, then the candidates that it missed.

    `traits` are those of the live cues, in their order.
    """
    detected = len(boxes)
    if model is not None:
        boxes = np.vstack(
            [boxes, _candidates(boxes[scores >= CONFIDENT_SCORE], fused, model, planes)]
        )
    priors = np.append(scores, np.full(len(boxes) - detected, UNSEEN_SCORE))
    real, simulated = _cue_evidence(fused, traits, boxes)
    real += _log_odds(priors)

    window = np.zeros(len(boxes))
    if model is not None:
        asked = np.arange(len(boxes)) >= detected
        # Polarisation is news even where the detector has looked.
        asked[np.flatnonzero(~asked)[:MAX_RESCORED_BOXES]] = model.needs_polarisation
        asked &= boxes[:, 3] - boxes[:, 1] >= MIN_WINDOW_PX
        window[asked] = _log_odds(vehicle_probabilities(model, planes, boxes[asked]))
        window[asked] -= SIMULATED_NEUTRAL_LOG_ODDS if model.simulation_only else NEUTRAL_LOG_ODDS
        if model.simulation_only:
            simulated += np.maximum(window, 0)
        else:
            real += window

    # Of the boxes on one vehicle only the best is raised, or each would become a detection.
    overlapping = covered(boxes, boxes)
    is_best = np.zeros(len(boxes), bool)
    is_best[suppress(real + simulated, lambda best, rest: overlapping[rest, best])] = True
    simulated *= is_best
    kept = is_best & (window > 0)
    kept[:detected] = True
    alone = (simulated > 0) & (expit(real) < CONFIDENT_SCORE)
    return Found(boxes[kept], expit(real + simulated)[kept], alone[kept])


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(np.clip(probabilities, 1e-4, 1 - 1e-4))


def _cue_evidence(
    fused: Hypothesis, traits: Sequence[CueTraits], boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the evidence of the other cues, and that of those fitted on the simulator."""
    weights = [cue.mark_evidence for cue in traits]
    evidence = np.minimum(marked_shares(fused, boxes) / FULL_SHARE, 1) * weights
    simulated = np.array([cue.simulated for cue in traits], bool)
    silence = sum(cue.silence_evidence for cue in traits if not cue.simulated)
    return evidence[:, ~simulated].sum(axis=1) - silence, evidence[:, simulated].sum(axis=1)


def _candidates(
    explained: np.ndarray, fused: Hypothesis, model: WindowClassifier, planes: Planes
) -> np.ndarray:
    """Return the best fused regions that no box explains, fitted to their vehicles if possible."""
    regions = fused.regions[fused.region_scores >= MIN_CANDIDATE_SCORE]
    regions = regions[regions[:, 3] - regions[:, 1] >= MIN_WINDOW_PX]
    regions = regions[~covered(regions, explained).any(axis=1)][:MAX_CANDIDATES]
    if isinstance(model, WindowNetwork):
        judgement = model.judge(planes, regions)
        regions = judgement.boxes[judgement.log_odds > 0]
        regions = regions[(regions[:, 2:] > regions[:, :2]).all(axis=1)]
    return regions[~covered(regions, explained).any(axis=1)]
