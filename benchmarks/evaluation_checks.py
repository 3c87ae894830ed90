"""How often `pvd evaluate` refuses or warns of a KITTI drive's own labels, and of other drives'.

python -m benchmarks.evaluation_checks DATA [train|test]
"""

import sys
from itertools import product
from logging.handlers import BufferingHandler
from pathlib import Path

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation import label_checks
from polar_vehicle_detection.evaluation.matching import vehicles
from polar_vehicle_detection.io.labels import read_labels


def questioned(truth, results):
    warnings = BufferingHandler(10)
    label_checks.logger.handlers = [warnings]
    try:
        label_checks.check_span(truth, results, None)
        label_checks.check_agreement(truth, results, sequence=True)
    except InputError:
        return True
    return bool(warnings.buffer)


def main(data, split="test"):
    drives = sorted((Path(data) / "kitti" / split).iterdir())
    truths = [vehicles(read_labels(drive / "labels.txt").table) for drive in drives]
    results = [read_labels(drive / "detections.txt").table for drive in drives]
    outcomes = {"own labels": [], "another drive's labels": []}
    for first, second in product(range(len(drives)), repeat=2):
        kind = "own labels" if first == second else "another drive's labels"
        outcomes[kind].append(questioned(truths[first], results[second]))
    for kind, found in outcomes.items():
        print(f"{kind}: {sum(found)} of {len(found)} refused or warned of")


if __name__ == "__main__":
    main(*sys.argv[1:])
