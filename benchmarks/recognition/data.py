"""The pictures that the window networks are trained and measured on."""

import csv
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.io.labels import read_coco
from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings
from polar_vehicle_detection.training.scenes import read_scenes

LAYOUT = (0, 135, 45, 90)
AS_MOSAICS = CameraSettings(kind="polarimeter", layout=LAYOUT)


def typed_scenes(data, name, split):
    """Yield a thermal set's scenes, with the model-labelled types in place of `unknown`."""
    rows = defaultdict(list)
    with (Path(__file__).parents[1] / "labels" / f"thermal_types_{split}.csv").open() as file:
        for row in csv.DictReader(file):
            rows[row["image"]].append(row)
    for scene in read_scenes(data / name / f"{split}.json"):
        for row in rows[f"{name}/{split}/{scene.name}"]:
            box = np.array([[float(row[side]) for side in ("x1", "y1", "x2", "y2")]])
            scene.labels[iou(box, scene.boxes).argmax()] = row["type"]
        yield scene


def msrs_validation_names(data):
    """Return every tenth block of 22 training frames: those that the detector holds out too."""
    names = sorted(image.path.name for image in read_coco(data / "thermal-msrs/train.json"))
    return {name for index, name in enumerate(names) if index // 22 % 10 == 4}


def zeroed(stokes):
    """Return `Planes` or a `StokesFrame` without its polarisation."""
    return replace(stokes, q=np.zeros_like(stokes.q), u=np.zeros_like(stokes.u))


def table_of(frames):
    """Return each frame's (boxes, scores) as one table."""
    numbers = np.repeat(np.arange(len(frames)), [len(scores) for _, scores in frames])
    boxes, scores = ([row for part in parts for row in part] for parts in zip(*frames, strict=True))
    return BoxTable.of(numbers, boxes, scores=scores)


def false_boxes(curve):
    """Return the number of false boxes at each point of a precision-recall curve."""
    found = curve.recall * curve.true_boxes
    return np.divide(found, curve.precision, out=found + np.inf, where=found > 0) - found
