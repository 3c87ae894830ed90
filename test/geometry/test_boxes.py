import cv2
import numpy as np
import pytest

from polar_vehicle_detection.geometry.boxes import suppress_overlaps


@pytest.mark.parametrize("seed", range(20))
def test_suppression_agrees_with_opencv(seed):
    random = np.random.default_rng(seed)
    corners, sides = random.uniform(0, 60, (2 * seed, 2)), random.uniform(10, 40, (2 * seed, 2))
    boxes, scores = np.hstack([corners, corners + sides]), random.random(2 * seed)
    expected = list(cv2.dnn.NMSBoxes(np.hstack([corners, sides]).tolist(), scores, 0, 0.3))
    assert suppress_overlaps(boxes, scores, 0.3).tolist() == expected
    assert suppress_overlaps(boxes, scores, 0.3, limit=3).tolist() == expected[:3]
