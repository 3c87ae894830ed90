import numpy as np

from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.recognition.windows import VEHICLE_OR_NOT, Planes
from polar_vehicle_detection.recognition.windows.sliding import (
    SlidingSettings,
    search,
    sliding_boxes,
)

VEHICLES = np.array([[20.0, 30, 60, 70], [100, 80, 220, 200]])


class Oracle:
    classes = VEHICLE_OR_NOT

    def probabilities(self, planes, boxes):
        overlap = iou(boxes, VEHICLES).max(axis=1)
        return np.column_stack([1 - overlap, overlap])


def test_the_defaults_are_the_thesis():
    boxes = sliding_boxes((240, 240), SlidingSettings())
    sides = np.round(boxes[:, 2] - boxes[:, 0])
    assert (len(set(sides)), sides.min(), sides.max()) == (12, 30, 202)
    assert boxes[1].tolist() == [9, 0, 39, 30]
    assert boxes.max() <= 240


def test_search_gives_one_box_for_each_vehicle():
    boxes, scores = search(Oracle(), Planes(np.zeros((240, 240))), SlidingSettings())
    assert (iou(boxes, VEHICLES) > 0.6).sum(axis=0).tolist() == [1, 1]
    assert len(scores) == 2


def test_a_picture_smaller_than_the_window_has_none():
    boxes, scores = search(Oracle(), Planes(np.zeros((20, 200))), SlidingSettings())
    assert (boxes.shape, scores.shape) == ((0, 4), (0,))
