"""The recognition stage: find vehicles, weigh them against the fused cues, and type them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import compress
from pathlib import Path

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.boxes import areas, intersections
from polar_vehicle_detection.hypotheses.cue import UNDECLARED, CueTraits
from polar_vehicle_detection.recognition import weighing
from polar_vehicle_detection.recognition.detector import Detector
from polar_vehicle_detection.recognition.settings import SHIPPED_WINDOW_MODELS, RecognitionSettings
from polar_vehicle_detection.recognition.weighing import Found, marked_shares
from polar_vehicle_detection.recognition.windows import VEHICLE_OR_NOT, Planes, WindowClassifier
from polar_vehicle_detection.recognition.windows.models import load_window_model
from polar_vehicle_detection.recognition.windows.network import WindowNetwork
from polar_vehicle_detection.recognition.windows.sliding import search
from polar_vehicle_detection.recognition.windows.views import under
from polar_vehicle_detection.stamped import (
    FOREGROUND_ONLY,
    SIMULATION_ONLY,
    VEHICLE,
    VEHICLE_TYPES,
    Detections,
    Frame,
    Hypothesis,
    StokesFrame,
)

__all__ = ["Recognition", "RecognitionSettings"]

# A cue supports a box if it marks this share of it.
SUPPORT_SHARE = 0.25
FOREGROUND_SCORE = 0.1
# A foreground region is confirmed by a box that covers this share of it.
CONFIRMED_SHARE = 0.3
MIN_TYPED_SCORE, MAX_TYPED_BOXES = 0.3, 32


class Recognition:
    """Judges each frame on its own. `polarimeter` says whether the primary camera is one."""

    def __init__(
        self,
        settings: RecognitionSettings,
        traits: Mapping[str, CueTraits],
        polarimeter: bool = False,
        classes: Sequence[str] = (VEHICLE,),
    ) -> None:
        self._settings, self._traits, self._classes = settings, traits, classes
        if settings.method == "detector":
            self._detector = Detector(
                settings.detector_model, settings.providers, settings.working_pixels
            )
        grey, polar = (SHIPPED_WINDOW_MODELS[f"{name}_window"] for name in ("vehicle", "polar"))
        # The grey network serves both as a window model and for types, so open each file once.
        load = partial(_load, cache(load_window_model), polarimeter)
        window_model = settings.window_model or (polar if polarimeter else grey)
        self._windows = self._unpolarised = load(window_model, VEHICLE_OR_NOT)
        if polarimeter and settings.window_model is None and settings.method == "detector":
            self._unpolarised = load(grey, VEHICLE_OR_NOT)
        self._typer = None
        if settings.type_model or settings.method != "regions":
            self._typer = load(settings.type_model or grey, VEHICLE_TYPES)

    def process(
        self,
        frame: Frame,
        fused: Hypothesis | None = None,
        ignore: np.ndarray | None = None,
        stokes: StokesFrame | None = None,
    ) -> Detections:
        """`ignore` is true at the pixels that never hold a vehicle."""
        if fused is None:
            fused = Hypothesis.blind(frame.stamp_ns, "fused", frame.size, "no cue")
        planes = Planes(frame.pixels) if stokes is None else Planes.from_stokes(stokes)
        traits = [self._traits.get(cue, UNDECLARED) for cue in fused.live_cues]
        found = None if frame.fault else self._find(planes, fused, traits)
        if found is None:
            nothing = np.empty((0, 4)), np.empty(0), np.empty((0, len(VEHICLE_TYPES)))
            return Detections(frame.stamp_ns, frame.size, *nothing, (), fused.live_cues, True)

        order = np.argsort(-found.scores, kind="stable")
        order = order[found.scores[order] >= self._settings.min_score]
        boxes, scores = found.boxes[order], found.scores[order]
        marks = [(SIMULATION_ONLY,) if alone else () for alone in found.simulation_only[order]]
        if self._settings.min_score <= FOREGROUND_SCORE:
            moving = _unconfirmed_foreground(fused, traits, boxes)
            boxes = np.vstack([boxes, moving])
            scores = np.append(scores, np.full(len(moving), FOREGROUND_SCORE))
            marks += [(FOREGROUND_ONLY,)] * len(moving)
        if ignore is not None:
            kept = [under(ignore, box, frame.size).mean() < 0.5 for box in boxes]
            boxes, scores, marks = boxes[kept], scores[kept], list(compress(marks, kept))
        cues = tuple(
            (*compress(fused.live_cues, shares >= SUPPORT_SHARE), *mark)
            for shares, mark in zip(marked_shares(fused, boxes), marks, strict=True)
        )
        types = self._types(planes, boxes, scores)
        return Detections(frame.stamp_ns, frame.size, boxes, scores, types, cues, fused.live_cues)

    def _find(self, planes: Planes, fused: Hypothesis, traits: Sequence[CueTraits]) -> Found | None:
        """Return None if the method cannot judge this frame."""
        method = self._settings.method
        # Where Q and U show nothing, a polarimeter is no more than a thermal camera.
        chosen = self._windows if "polar" in fused.live_cues else self._unpolarised
        model = chosen if _can_see(chosen, planes) else None
        if method == "detector":
            weakest = min(self._settings.min_score, weighing.WEAKEST_SCORE)
            boxes, scores = self._detector.detect(planes.i, weakest)
            return weighing.weigh(boxes, scores, fused, traits, model, planes)
        if method != "sliding" and not fused.alive:
            return None
        if method == "regions":
            return Found(fused.regions, fused.region_scores, np.zeros(len(fused.regions), bool))
        if model is None:
            return None
        if method == "sliding":
            boxes, scores = search(model, planes, self._settings.sliding)
        else:
            boxes = fused.regions
            scores = weighing.vehicle_probabilities(model, planes, boxes)
        return Found(boxes, scores, np.full(len(boxes), model.simulation_only))

    def _types(self, planes: Planes, boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        types = np.full((len(boxes), len(VEHICLE_TYPES)), 1 / len(VEHICLE_TYPES))
        typed = np.flatnonzero(scores >= MIN_TYPED_SCORE)[:MAX_TYPED_BOXES]
        if len(typed) and self._typer and _can_see(self._typer, planes):
            types[typed] = self._typer.probabilities(planes, boxes[typed])
        return types


def _load(
    open_model: Callable[[Path], WindowClassifier],
    polarimeter: bool,
    path: Path,
    classes: tuple[str, ...],
) -> WindowClassifier:
    model = open_model(path)
    if classes == VEHICLE_TYPES and isinstance(model, WindowNetwork):
        model = model.for_types()
    if model.classes != classes:
        raise InputError(
            f"{path} tells apart {', '.join(model.classes)}, but is set where a model of "
            f"{', '.join(classes)} is needed; see `window_model` and `type_model`"
        )
    if model.needs_polarisation and not polarimeter:
        raise InputError(f"{path} needs polarisation, but the first camera is not a polarimeter")
    return model


def _can_see(model: WindowClassifier, planes: Planes) -> bool:
    return planes.q is not None or not model.needs_polarisation


def _unconfirmed_foreground(
    fused: Hypothesis, traits: Sequence[CueTraits], boxes: np.ndarray
) -> np.ndarray:
    """Return the foreground's regions that no box covers. They keep a track, but start none."""
    sustaining = [cue.sustains_tracks for cue in traits]
    if not any(sustaining):
        return np.empty((0, 4))
    shares = marked_shares(fused, fused.regions)[:, sustaining].max(axis=1)
    regions = fused.regions[shares >= SUPPORT_SHARE]
    shared = intersections(regions, boxes).max(axis=1, initial=0)
    return regions[shared < CONFIRMED_SHARE * areas(regions)]
