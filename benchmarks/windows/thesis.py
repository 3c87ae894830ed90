"""The thesis's Table 6.1, on the simulator's test suite.

Usage: python -m benchmarks.windows.thesis WORK [MODEL...]

It scores the MODEL files (.npz or .onnx) or, given none, trains and scores every method. Frames
and models are kept in WORK for the next run.
"""

import pickle
import sys
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.common import print_header, print_row
from benchmarks.windows.common import answers, trained
from polar_vehicle_detection.evaluation.roc import Roc
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings
from polar_vehicle_detection.polarimetry.settings import StokesSettings
from polar_vehicle_detection.recognition.windows import BACKGROUND
from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.simulator import Simulator
from polar_vehicle_detection.simulation.stills import MAX_OCCLUDED_SHARE, stills
from polar_vehicle_detection.simulation.suites import suite
from polar_vehicle_detection.training.scenes import IGNORED, Scene, planes_of
from polar_vehicle_detection.training.windows.sets import Sampling, sample_windows

TRAINING_STILLS, TEST_INTERVAL_S = 400, 0.5
ONE, TWO = "one surface", "two surfaces"
THESIS, RBF = {"units": "thesis"}, {"kernel": "rbf"}
# Descriptor, its settings, the training's settings, and the vehicles that it trains on.
METHODS = {
    "table-hog-i": ("hog", {}, RBF, None),
    "table-polar-histogram": ("polar-histogram", THESIS, RBF, None),
    "table-one-cluster": ("clusters", THESIS | {"counts": [1]}, {}, ONE),
    "table-two-clusters": ("clusters", THESIS | {"counts": [2]}, {}, TWO),
    **{
        f"linear-hog-{plane}": ("hog", THESIS | {"plane": plane, "cells": 3}, {}, None)
        for plane in ("i", "q", "u", "p", "phi")
    },
    "linear-angle-histogram": ("angle-histogram", THESIS, {}, None),
    "linear-polar-histogram": ("polar-histogram", THESIS, {}, None),
    "linear-polar-histogram-q-u": ("polar-histogram", THESIS | {"over": "q-u"}, {}, None),
    "linear-centres-of-mass": ("centres-of-mass", THESIS, {}, None),
    "linear-angle-differences": ("angle-differences", THESIS, {}, None),
    "polar-histogram": ("polar-histogram", {}, RBF, None),
    "three-clusters": ("clusters", {"counts": [3]}, {}, None),
    "all-clusters": ("clusters", {}, {}, None),
    "all-clusters-linkage": ("clusters", {"method": "linkage"}, {}, None),
    "combined": ("combined", {}, {}, None),
}


def rendered(split):
    if split == "train":
        yield from islice(stills(SceneSettings(seed=5)), TRAINING_STILLS)
        return
    for settings in suite(split).values():
        simulator = Simulator(settings)
        for time_s in np.arange(0, settings.duration_s, TEST_INTERVAL_S):
            yield settings, *simulator.lwir(time_s)


def agreement(truth, vehicle):
    """Return |sum(Q + iU)| / sum|Q + iU| on a vehicle: 1 if it truly shows one angle alone."""
    mask = truth.instances == vehicle.id
    polarised = truth.stokes.q[mask] + 1j * truth.stokes.u[mask]
    return abs(polarised.sum()) / (abs(polarised).sum() + 1e-30)


def frames(work, split):
    path = work / f"{split}.pickle"
    if not path.exists():
        found = [
            (settings, frame.pixels, [(v, agreement(truth, v)) for v in truth.vehicles])
            for settings, frame, truth in rendered(split)
        ]
        path.write_bytes(pickle.dumps(found))
    return pickle.loads(path.read_bytes())


@cache
def windows(work, split):
    """Return the batches, and each one's vehicles' agreements (NaN for background)."""
    scenes, agreements = [], []
    for settings, pixels, vehicles in frames(work, split):
        camera = CameraSettings(kind="polarimeter", layout=settings.layout)
        planes = planes_of(pixels, camera, StokesSettings())
        boxes = np.reshape([v.box for v, _ in vehicles], (-1, 4)).astype(float)
        labels = [IGNORED if v.occluded_share > MAX_OCCLUDED_SHARE else v.type for v, _ in vehicles]
        recording = str(settings.seed)
        scenes.append(Scene(planes, boxes, np.array(labels, object), recording, "", simulated=True))
        agreements.append({tuple(v.box): value for v, value in vehicles})
    batches = list(sample_windows(scenes, Sampling(backgrounds=10 if split == "train" else 60)))
    return batches, [
        np.array([known.get(tuple(box), np.nan) for box in batch.boxes])
        for batch, known in zip(batches, agreements, strict=True)
    ]


def in_subset(agreements, subset):
    """The vehicles are halved by agreement, as the thesis's were by eye (206 and 211)."""
    median = np.nanmedian(np.concatenate(agreements))
    return [np.isnan(a) | (subset is None) | ((a >= median) == (subset == ONE)) for a in agreements]


def trained_models(work):
    batches, agreements = windows(work, "train")
    for name, (method, settings, training, subset) in METHODS.items():
        chosen = [
            replace(batch, boxes=batch.boxes[kept], labels=batch.labels[kept])
            for batch, kept in zip(batches, in_subset(agreements, subset), strict=True)
        ]
        yield trained(work / f"{name}.npz", chosen, method, settings, **training)


def main(work, *models):
    work.mkdir(parents=True, exist_ok=True)
    batches, agreements = windows(work, "test")
    labels = np.concatenate([batch.labels for batch in batches])
    print(f"{sum(labels != BACKGROUND)} vehicles, {sum(labels == BACKGROUND)} background windows\n")
    print_header("Model", "TPR at FPR 0.01", ONE, TWO, "ROC area")
    subsets = [np.concatenate(in_subset(agreements, subset)) for subset in (None, ONE, TWO)]
    for path in models or trained_models(work):
        truth, probabilities = answers(path, batches)
        curves = [Roc.of(truth[rows], probabilities[rows, 1]) for rows in subsets]
        print_row(path.stem, *(curve.true_rate_at(0.01) for curve in curves), curves[0].area)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
