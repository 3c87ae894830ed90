import numpy as np
import pytest

from polar_vehicle_detection.geometry.camera import BODY_FROM_OPTICAL
from polar_vehicle_detection.geometry.range import (
    centres_from_height,
    intrinsics_from_lens,
    undistorted_edges,
)
from polar_vehicle_detection.tracking.filters.vehicle.outline import outline


def test_the_papers_equations():
    lens = intrinsics_from_lens(25, 16, (640, 480))
    assert lens.fx == 1000
    edges = undistorted_edges(np.array([[400.0, 225, 440, 255]]), lens)
    assert centres_from_height(edges, np.array([1.5]))[0] == pytest.approx((5, 0, 50))


def test_the_outlines_derivatives():
    vehicles = np.array([15, 4, -3, 2.6, 1.1, 0.4]) + 1e-6 * np.eye(7, 6, -1)
    boxes, jacobian = np.zeros((7, 4)), np.zeros((7, 4, 6))
    for vehicle, box, slope in zip(vehicles, boxes, jacobian, strict=True):
        outline(vehicle, 0.6, BODY_FROM_OPTICAL.T, box, slope)
    assert jacobian[0] == pytest.approx((boxes[1:] - boxes[0]).T / 1e-6, abs=1e-5)
