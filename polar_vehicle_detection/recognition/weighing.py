"""Weigh the detector's boxes against the cues and a window classifier, in log odds.

log odds = the detector's + the cues' evidence + the window's. `weigh` does that with what was
learnt from real pictures, as if there were nothing else. `strengthen` then adds what was learnt on
the simulator alone. It only raises scores and adds boxes, so it cannot weaken or remove one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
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
NO_BOXES = np.empty((0, 4))


class Found(NamedTuple):
    boxes: np.ndarray
    scores: np.ndarray
    real_scores: np.ndarray  # without what was learnt on the simulator; 0 for a box that it added

    @property
    def simulation_only(self) -> np.ndarray:
        return (self.scores > self.real_scores) & (self.real_scores < CONFIDENT_SCORE)


@dataclass(frozen=True)
class Cues:
    """One frame's fused cues."""

    fused: Hypothesis
    real: Hypothesis  # without the cues that were trained on the simulator alone
    traits: Sequence[CueTraits]  # of `fused.live_cues`
    coverage: np.ndarray | None = None  # as `fused.support`, where each cue sees; None if all do

    def marked_shares(self, boxes: np.ndarray) -> np.ndarray:
        """Return the (N, live cues) share of each box that each cue marks."""
        return self._shares(self.fused.support, boxes, 0)

    def evidence(self, boxes: np.ndarray, simulated: bool) -> np.ndarray:
        """Return the log odds that the real cues, or else the simulated ones, add to each box."""
        marks = np.minimum(self.marked_shares(boxes) / FULL_SHARE, 1)
        evidence = marks * [cue.mark_evidence for cue in self.traits]
        if not simulated:
            seen = self._shares(self.coverage, boxes, 1)
            evidence -= seen * [cue.silence_evidence for cue in self.traits]
        return evidence[:, [cue.simulated == simulated for cue in self.traits]].sum(axis=1)

    def _shares(self, bits: np.ndarray | None, boxes: np.ndarray, otherwise: float) -> np.ndarray:
        shares = np.full((len(boxes), len(self.traits)), otherwise, float)
        if bits is not None:
            for row, box in zip(shares, boxes, strict=True):
                part = under(bits, box, self.fused.image_size)
                row[:] = [np.count_nonzero(part >> bit & 1) / part.size for bit in range(len(row))]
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
    cues: Cues,
    model: WindowClassifier | None,
    planes: Planes,
    people: np.ndarray = NO_BOXES,
) -> Found:
    """Return the detector's boxes, which come best first, then the candidates that it missed."""
    detected = len(boxes)
    new = _candidates(
        np.vstack([boxes[scores >= CONFIDENT_SCORE], people]), cues.real, model, planes
    )
    boxes, scores = np.vstack([boxes, new]), np.append(scores, np.full(len(new), UNSEEN_SCORE))
    window = _window_evidence(model, planes, boxes, detected)
    evidence = cues.evidence(boxes, simulated=False)
    log_odds = _log_odds(scores) + evidence + window
    # The detector has judged a region's looks already, so a new box needs a cue's evidence too.
    kept = _best_on_its_vehicle(boxes, log_odds) & (window > 0) & (evidence > 0)
    kept[:detected] = True
    return Found(boxes[kept], expit(log_odds[kept]), expit(log_odds[kept]))


def strengthen(
    found: Found,
    cues: Cues,
    model: WindowClassifier | None,
    planes: Planes,
    people: np.ndarray = NO_BOXES,
) -> Found:
    """Raise the boxes that simulated cues or `model` support, and add the candidates of both."""
    known = len(found.boxes)
    new = _candidates(
        np.vstack([found.boxes[found.scores >= CONFIDENT_SCORE], people]), cues.fused, model, planes
    )
    boxes = np.vstack([found.boxes, new])
    unseen = _log_odds(np.full(len(new), UNSEEN_SCORE)) + cues.evidence(new, simulated=False)
    real = np.append(_log_odds(found.scores), unseen)
    window = _window_evidence(model, planes, boxes, known).clip(0)
    added = cues.evidence(boxes, simulated=True) + window
    # Of the boxes on one vehicle only the best is raised, or each would become a detection.
    raised = _best_on_its_vehicle(boxes, real + added) & (added > 0)
    kept = raised & (window > 0)
    kept[:known] = True
    real_scores = np.append(found.scores, np.zeros(len(new)))
    scores = np.maximum(real_scores, raised * expit(real + added))
    return Found(boxes[kept], scores[kept], real_scores[kept])


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(np.clip(probabilities, 1e-4, 1 - 1e-4))


def _window_evidence(
    model: WindowClassifier | None, planes: Planes, boxes: np.ndarray, known: int
) -> np.ndarray:
    """Judge the new boxes, and the first `known` too if the model sees polarisation."""
    evidence = np.zeros(len(boxes))
    if model is not None:
        asked = np.arange(len(boxes)) >= known
        asked[: min(known, MAX_RESCORED_BOXES)] = model.needs_polarisation
        asked &= boxes[:, 3] - boxes[:, 1] >= MIN_WINDOW_PX
        neutral = SIMULATED_NEUTRAL_LOG_ODDS if model.simulation_only else NEUTRAL_LOG_ODDS
        evidence[asked] = _log_odds(vehicle_probabilities(model, planes, boxes[asked])) - neutral
    return evidence


def _best_on_its_vehicle(boxes: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    overlapping, is_best = covered(boxes, boxes), np.zeros(len(boxes), bool)
    is_best[suppress(log_odds, lambda best, rest: overlapping[rest, best])] = True
    return is_best


def _candidates(
    explained: np.ndarray, fused: Hypothesis, model: WindowClassifier | None, planes: Planes
) -> np.ndarray:
    """Return the best fused regions that no box explains, fitted to their vehicles if possible."""
    if model is None:
        return np.empty((0, 4))
    regions = fused.regions[fused.region_scores >= MIN_CANDIDATE_SCORE]
    regions = regions[regions[:, 3] - regions[:, 1] >= MIN_WINDOW_PX]
    regions = regions[~covered(regions, explained).any(axis=1)][:MAX_CANDIDATES]
    if isinstance(model, WindowNetwork):
        judgement = model.judge(planes, regions)
        regions = judgement.boxes[judgement.log_odds > 0]
        regions = regions[(regions[:, 2:] > regions[:, :2]).all(axis=1)]
    return regions[~covered(regions, explained).any(axis=1)]
