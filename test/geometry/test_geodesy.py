import numpy as np
import pytest

from polar_vehicle_detection.geometry.geodesy import GeoReference
from polar_vehicle_detection.stamped import Fix, Odometry

# WGS 84, at the equator.
METRES_PER_DEGREE = np.array([110_574.3, 111_319.5])


def test_a_fixed_place_and_heading():
    reference = GeoReference(Fix(0, 0.0, 10.0, 50.0), heading_deg=90)
    reference.observe(Odometry(0, np.eye(4)), None)
    (place,) = reference.locate(np.array([[100.0, 20, 0]]), np.eye(4))
    assert (place[:2] - (0, 10)) * METRES_PER_DEGREE == pytest.approx((20, 100), abs=0.01)
    assert place[2] == pytest.approx(50, abs=0.01)


def test_fixes_show_which_way_the_odometry_frame_points():
    reference, ahead, places = GeoReference(None, None), np.array([[30.0, 0, 0]]), []
    for second in range(5):
        pose = np.eye(4)
        pose[0, 3] = 500 + 10 * second
        fix = Fix(second * 10**9, 10 * second / METRES_PER_DEGREE[0], 0.0, float("nan"))
        reference.observe(Odometry(fix.stamp_ns, pose), fix)
        places.append(reference.locate(ahead, pose))
    assert places[0] is None
    assert places[-1][0, :2] * METRES_PER_DEGREE == pytest.approx((70, 0), abs=0.01)
