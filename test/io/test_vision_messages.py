from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.io.messages.vision import detections_2d, detections_3d
from polar_vehicle_detection.stamped import Track, Tracks

FLAT = Track(7, np.array([10.0, 20, 50, 40]), 0.9, np.array([0.1, 0.1, 0.8, 0]), 0.0)
PLACED = replace(
    FLAT,
    id=8,
    position_m=np.array([20.0, -3, 0]),
    size_m=np.array([5.0, 2, 2.4]),
    heading_rad=np.pi / 2,
    covariance=np.diag([1.0, 2, 3, 4, 5, 6]),
)
TRACKS = Tracks(1_500_000_000, (FLAT, PLACED), True)


def test_a_box_becomes_its_centre_and_size():
    first, _ = detections_2d(TRACKS, "lens")["detections"]
    assert first["bbox"] == {"center": {"position": {"x": 30, "y": 30}}, "size_x": 40, "size_y": 20}
    assert first["results"][0]["hypothesis"] == {"class_id": "lgv", "score": 0.9}
    assert first["id"] == "7"


def test_a_3d_box_stands_on_the_road_and_points_along_the_heading():
    (only,) = detections_3d(TRACKS, "base")["detections"]
    centre = only["bbox"]["center"]
    assert centre["position"] == {"x": 20, "y": -3, "z": 1.2}
    turn = Rotation.from_quat([centre["orientation"][axis] for axis in "xyzw"])
    assert turn.apply([1, 0, 0]) == pytest.approx([0, 1, 0])
    variances = only["results"][0]["pose"]["covariance"][::7]
    assert list(variances[:3]) == [1, 2, 3] and min(variances[3:]) > 1000
