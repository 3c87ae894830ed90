import numpy as np
import pytest

from polar_vehicle_detection.geometry.camera import Camera, Intrinsics, Mount
from polar_vehicle_detection.geometry.upright import Upright, quarter_turns
from polar_vehicle_detection.stamped import Detections, StokesFrame

SIZE = (80, 60)


def seen(camera, point_m):
    optical = np.linalg.inv(camera.base_from_optical) @ [*point_m, 1]
    return camera.intrinsics.project(optical[:3])[0]


@pytest.mark.parametrize("fy", [100, 50])
@pytest.mark.parametrize(
    "rpy_deg", [(3, 9, 5), (95, 9, 5), (180, 0, 0), (-90, 20, 0), (0, 180, 180)]
)
def test_the_upright_camera_sees_what_the_upright_picture_shows(rpy_deg, fy):
    lens = Intrinsics(SIZE, 100, fy, 37, 31, (-0.1, 0, 0.01, 0.02))
    camera = Camera(lens, Mount(xyz_m=(0, 0, 2), rpy_deg=rpy_deg))
    upright, point_m = Upright.of(camera, SIZE), (20, 1.5, 0)
    x, y = seen(camera, point_m)
    rows, columns = np.indices(SIZE[::-1])
    spot = upright.picture(np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 8))
    centre = [np.average(at, weights=spot) for at in np.indices(spot.shape)[::-1]]
    level = upright.camera(camera)
    assert centre == pytest.approx(seen(level, point_m), abs=0.05)
    assert level.intrinsics.fx == level.intrinsics.fy
    assert seen(level, (20, 1.5, 1))[1] < centre[1] - 4  # up is up

    box = np.array([[x - 2, y - 1, x + 3, y + 2]])
    found = Detections(0, SIZE, box, [1], None, (), edges_hidden=np.array([[1.0, 0, 0, 0]]))
    turned = upright.detections(found)
    assert turned.boxes.reshape(2, 2).mean(axis=0) - 0.5 == pytest.approx(centre, abs=0.05)
    assert upright.detections_back(turned).boxes == pytest.approx(box)
    # The hidden edge is the one that moves when the box grows to the left.
    grown = upright.detections(Detections(0, SIZE, box - [1, 0, 0, 0], [1], None, ()))
    assert (grown.boxes != turned.boxes).tolist() == (turned.edges_hidden == 1).tolist()


def test_a_quarter_turn_turns_the_polarisation_and_a_camera_looking_down_has_none():
    one = np.ones((6, 8), np.float32)
    turned = Upright((8, 6), (8, 6), 1).frame(StokesFrame(0, one, one, 2 * one, one > 0, one))
    assert (turned.size, turned.q[0, 0], turned.u[0, 0]) == ((6, 8), -1, -2)
    assert quarter_turns(Mount(xyz_m=(0, 0, 9), rpy_deg=(90, 90, 0))) == 0
