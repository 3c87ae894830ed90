"""Vehicle type on `visible-types` (the paper's Table 2), and on model-labelled thermal frames.

python -m benchmarks.recognition.types DATA [MODEL]

The thermal tables are of the detector, and then of the window model, which is given true boxes.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import classification_report, confusion_matrix, f1_score
from tabulate import tabulate

from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.recognition.detector import Detector
from polar_vehicle_detection.recognition.settings import SHIPPED_WINDOW_MODELS
from polar_vehicle_detection.recognition.windows.models import load_window_model
from polar_vehicle_detection.stamped import UNKNOWN_TYPE, VEHICLE_TYPES, type_name
from polar_vehicle_detection.training.recipes.job import with_types
from polar_vehicle_detection.training.scenes import read_scenes

LABELS = Path(__file__).with_name("thermal_types_test.csv")
MIN_HEIGHT_PX = 32
HEADERS = (
    *("Set", "Vehicles", "Answered", "Labelled", "Answered"),
    *("Macro F", "Accuracy", "Mean probability", "Macro F, all labelled"),
)


def detector_types(detector, planes, boxes):
    """Return what the detector says of the vehicle in each true box; nothing if it missed it."""
    found = detector.detect(planes.i, 0.05)
    matches = (iou(boxes, found.boxes) >= 0.5) * found.scores
    return [found.type_probabilities[row.argmax()] if row.any() else [0.25] * 4 for row in matches]


def judged(types_of, data, name):
    """Return the true types (`unknown` if unlabelled) and the probabilities."""
    true, probabilities = [], []
    for scene in with_types(read_scenes(data / name / "test.json"), f"{name}/test", LABELS):
        rows = np.isin(scene.labels, (*VEHICLE_TYPES, UNKNOWN_TYPE))
        rows &= scene.boxes[:, 3] - scene.boxes[:, 1] >= MIN_HEIGHT_PX
        if rows.any():
            true.extend(scene.labels[rows])
            probabilities.extend(types_of(scene.planes, scene.boxes[rows]))
    return np.array(true), np.array(probabilities)


def figures(true, probabilities):
    likeliest = np.array(VEHICLE_TYPES)[probabilities.argmax(axis=1)]
    answered = np.array([type_name(each) != UNKNOWN_TYPE for each in probabilities])
    labelled = true != UNKNOWN_TYPE
    both = answered & labelled
    return [
        *(len(true), answered.mean(), labelled.sum(), answered[labelled].mean()),
        f1_score(true[both], likeliest[both], average="macro"),
        np.mean(true[both] == likeliest[both]),
        probabilities[both].max(axis=1).mean(),
        f1_score(true[labelled], likeliest[labelled], average="macro"),
    ]


def main(data, path=SHIPPED_WINDOW_MODELS["vehicle_window"]):
    model = load_window_model(path)
    model = model if model.classes == VEHICLE_TYPES else model.for_types()
    crops = list(read_scenes(data / "visible-types/test"))
    true = [crop.labels[0] for crop in crops]
    given = [VEHICLE_TYPES[model.probabilities(c.planes, c.boxes).argmax()] for c in crops]
    print(classification_report(true, given, digits=3))
    for types_of in (partial(detector_types, Detector()), model.probabilities):
        thermal(types_of, data)


def thermal(types_of, data):
    sets = {name: judged(types_of, data, name) for name in ("thermal-msrs", "thermal-m3fd")}
    true, probabilities = sets["both"] = tuple(
        map(np.concatenate, zip(*sets.values(), strict=True))
    )
    rows = [[name, *figures(*each)] for name, each in sets.items()]
    print(tabulate(rows, HEADERS, "github", floatfmt=".2f"), end="\n\n")
    names = (*VEHICLE_TYPES, UNKNOWN_TYPE)
    counts = confusion_matrix(true, [type_name(each) for each in probabilities], labels=names)
    print(tabulate(counts, names, "github", showindex=[*VEHICLE_TYPES, "not labelled"]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
