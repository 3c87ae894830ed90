"""Labelled scenes as the detector's examples."""

from collections.abc import Iterable

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.recognition.windows import BACKGROUND
from polar_vehicle_detection.training.detector.crops import Example
from polar_vehicle_detection.training.detector.decoys import cut_decoys
from polar_vehicle_detection.training.scenes import IGNORED, Scene

FOLDS, HELD_FOLD = 10, 4
BLOCKS = 40


def split_examples(name: str, scenes: Iterable[Scene]) -> tuple[list[Example], list[Example]]:
    """Return those to train on, and a held-out tenth: whole recordings, or blocks of a few."""
    examples, recordings = [], []
    for scene in scenes:
        if scene.is_crop:
            raise InputError(f"the detector needs whole pictures with boxes, and {name} has crops")
        vehicles = scene.boxes[~np.isin(scene.labels, (BACKGROUND, IGNORED))]
        ignored, others = (scene.boxes[scene.labels == label] for label in (IGNORED, BACKGROUND))
        image = scene.planes.i
        examples.append(Example(image, vehicles, ignored, cut_decoys(image, others)))
        recordings.append(scene.recording)
    if not any(len(example.boxes) for example in examples):
        raise InputError(f"{name} has no vehicle: name the class vehicle, car, suv, lgv or hgv")
    groups = np.unique(recordings, return_inverse=True)[1]
    if np.bincount(groups).max() > 2 * len(groups) / FOLDS:
        # Neighbouring frames of a recording are nearly the same.
        groups = np.arange(len(groups)) // max(len(groups) // BLOCKS, 1)
    held = groups % FOLDS == HELD_FOLD
    return [examples[k] for k in np.flatnonzero(~held)], [examples[k] for k in np.flatnonzero(held)]
