"""A classifier's scores of labelled windows, as the tables that `pvd evaluate` reads."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.io.tables.table import TableWriter
from polar_vehicle_detection.recognition.windows import BACKGROUND, WindowClassifier
from polar_vehicle_detection.recognition.windows.sliding import SlidingSettings, sliding_boxes
from polar_vehicle_detection.stamped import UNKNOWN_TYPE
from polar_vehicle_detection.training.scenes import IGNORED
from polar_vehicle_detection.training.svm.model import class_indices
from polar_vehicle_detection.training.windows.sets import Batch

PASCAL_IOU = 0.5


def every_window(batch: Batch) -> Batch:
    """Give a picture all its sliding windows, labelled by the PASCAL measure (thesis 5.1.1)."""
    scene = batch.scene
    boxes = sliding_boxes(scene.planes.size, SlidingSettings())
    hits = iou(boxes, scene.boxes) > PASCAL_IOU
    ignored = scene.labels == IGNORED
    is_vehicle = hits[:, ~ignored & (scene.labels != BACKGROUND)].any(axis=1)
    windows = Batch(scene, boxes, np.where(is_vehicle, UNKNOWN_TYPE, BACKGROUND))
    return windows.only(is_vehicle | ~hits[:, ignored].any(axis=1))


def write_window_scores(path: Path, model: WindowClassifier, batches: Iterable[Batch]) -> int:
    """Write `truth` and `score`, or for a type model `truth`, `type` and the probabilities."""
    is_type = BACKGROUND not in model.classes
    answers = ("type", *(f"p_{name}" for name in model.classes)) if is_type else ("score",)
    count = 0
    with TableWriter(path, ("image", "x1", "y1", "x2", "y2", "truth", *answers)) as table:
        for batch in batches:
            truth = class_indices(batch.labels, model.classes)
            boxes, truth = batch.boxes[truth >= 0], truth[truth >= 0]
            found = model.probabilities(batch.scene.planes, boxes)
            table.write_rows(
                [batch.scene.name, *box]
                + ([model.classes[k], model.classes[p.argmax()], *p] if is_type else [k, p[1]])
                for box, k, p in zip(boxes.round(2).tolist(), truth.tolist(), found, strict=True)
            )
            count += len(boxes)
    if not count:
        path.unlink()
        raise InputError(f"the labels give no window of {', '.join(model.classes)}")
    return count
