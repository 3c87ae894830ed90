"""A user's labelled scenes as the detector's examples."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.type_names import object_class
from polar_vehicle_detection.recognition.cells import PERSON, RIDER, VEHICLE
from polar_vehicle_detection.stamped import OBJECT_CLASSES, VEHICLE_TYPES
from polar_vehicle_detection.training.detector.example import Example, labels_of
from polar_vehicle_detection.training.scenes import IGNORED, Scene

# A tenth is held out, but a fifth of a small set, or the comparison on it would be mere chance.
FOLDS, SMALL_SET_FOLDS, SMALL_SET_PICTURES = 10, 5, 200
HELD_FOLD = 4
# Neighbouring frames of a recording are nearly the same, so they are held out in blocks.
BLOCKS, SMALL_SET_BLOCKS = 40, 10


def split_examples(name: str, scenes: Iterable[Scene]) -> tuple[list[Example], list[Example]]:
    """Return those to train on, and those held out: whole recordings, or blocks of a few."""
    examples, recordings = [], []
    for scene in scenes:
        if scene.is_crop:
            raise InputError(f"the detector needs whole pictures with boxes, and {name} has crops")
        examples.append(Example(scene.planes.i, _labels(scene)))
        recordings.append(scene.recording)
    # A class with no box in the whole set was not labelled, so its objects are not background.
    _, has_people, has_riders = is_labelled = [
        any(len(example.boxes(each)) for example in examples) for each in (VEHICLE, PERSON, RIDER)
    ]
    if not is_labelled[VEHICLE]:
        raise InputError(f"{name} has no vehicle: name the class vehicle, car, suv, lgv or hgv")
    examples = [replace(each, completeness=(1, has_people, has_riders)) for each in examples]

    is_small = len(examples) < SMALL_SET_PICTURES
    folds, blocks = (SMALL_SET_FOLDS, SMALL_SET_BLOCKS) if is_small else (FOLDS, BLOCKS)
    groups = np.unique(recordings, return_inverse=True)[1]
    if np.bincount(groups).max() > 2 * len(groups) / folds:
        groups = np.arange(len(groups)) * min(blocks, len(groups)) // len(groups)
    held = groups % folds == HELD_FOLD
    return [examples[k] for k in np.flatnonzero(~held)], [examples[k] for k in np.flatnonzero(held)]


def _labels(scene: Scene) -> np.ndarray:
    """A box that is marked to be ignored may be of any class."""
    ignored = scene.boxes[scene.labels == IGNORED]
    parts = [labels_of(ignored, each, doubtful=True) for each in (VEHICLE, PERSON, RIDER)]
    names = scene.names or scene.labels.tolist()
    for box, name, label in zip(scene.boxes, names, scene.labels, strict=True):
        if label != IGNORED and (kind := object_class(name)):
            types = [label == each for each in VEHICLE_TYPES]
            parts.append(labels_of(box[None], OBJECT_CLASSES.index(kind), type_probabilities=types))
    return np.concatenate(parts)
