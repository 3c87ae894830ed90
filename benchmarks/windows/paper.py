"""The paper's Table 1 (vehicle or not) and Table 2 (type), on real pictures.

Usage: python -m benchmarks.windows.paper {1,2} DATA WORK [MODEL...] [--words N] [--max-windows N]

It scores the MODEL files (.npz or .onnx) or, given none, trains and scores every method. Models
are kept in WORK for the next run.
"""

import argparse
from pathlib import Path
from typing import get_args

from pydantic import ValidationError
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from benchmarks.common import print_header, print_row
from benchmarks.windows.common import answers, trained
from polar_vehicle_detection.recognition.descriptors.visual_words import Pair
from polar_vehicle_detection.training.svm.model import thinned
from polar_vehicle_detection.training.windows.sets import Sampling, read_windows

# The task, the training sets and the test set.
TABLES = {
    "1": (
        "vehicle",
        ["thermal-msrs/train.json", "thermal-camel/train.json"],
        "thermal-msrs/test.json",
    ),
    "2": ("type", ["visible-types/train"], "visible-types/test"),
}
DENSE = {
    "paper-hog": ("paper-hog", {}),
    "paper-hog-unpadded": ("paper-hog", {"pad_to_square": False}),
    "hog-6-cells": ("hog", {"cells": 6}),
}


def trained_models(arguments):
    task, sources, _ = TABLES[arguments.table]
    batches = list(read_windows([arguments.data / s for s in sources], Sampling(backgrounds=2)))
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name, (method, settings) in DENSE.items():
        path = arguments.work / f"{task}-{name}.npz"
        yield trained(path, thinned(batches, task), method, settings, task=task, kernel="rbf")
    batches = thinned(batches, task, arguments.max_windows)
    for pair in get_args(Pair):
        path = arguments.work / f"{task}-{pair}-{arguments.words}-{arguments.max_windows}.npz"
        settings = {"pair": pair, "words": arguments.words}
        try:
            yield trained(path, batches, "visual-words", settings, task=task)
        except ValidationError as error:
            print_row(path.stem, error.errors()[0]["ctx"]["error"])


def main(arguments):
    task, _, source = TABLES[arguments.table]
    batches = list(read_windows([arguments.data / source], Sampling(backgrounds=2)))
    batches = thinned(batches, task)
    print(f"{sum(len(batch.labels) for batch in batches)} test windows, in equal classes\n")
    print_header("Model", *(("TP", "FP", "P") if task == "vehicle" else ("mAP",)), "A", "F")
    for path in arguments.models or trained_models(arguments):
        truth, probabilities = answers(path, batches, task)
        given = probabilities.argmax(axis=1)
        precision, recall, f, _ = precision_recall_fscore_support(truth, given, zero_division=0)
        accuracy = accuracy_score(truth, given)
        if task == "vehicle":
            print_row(path.stem, recall[1], 1 - recall[0], precision[1], accuracy, f[1])
        else:
            print_row(path.stem, precision.mean(), accuracy, f.mean())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("models", type=Path, nargs="*")
    parser.add_argument("--words", type=int, default=500)
    parser.add_argument("--max-windows", type=int, default=1000, help="to train a bag on")
    main(parser.parse_args())
