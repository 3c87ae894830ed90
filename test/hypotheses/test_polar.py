from dataclasses import replace

import cv2
import numpy as np
import pytest

from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.hypotheses.polar import PolarCue, PolarSettings, significance
from polar_vehicle_detection.polarimetry.stage import StokesSettings, StokesStage
from polar_vehicle_detection.stamped import Frame, StokesFrame

CAR = np.s_[250:330, 260:400]


def judge(stokes, **settings):
    return PolarCue(PolarSettings(**settings)).process(stokes, Camera())


def street(road=-20.0, car=40.0):
    """A road with Q < 0, and a car whose roof and sides are polarised at different angles."""
    q, u = np.zeros((2, 512, 640), np.float32)
    q[256:] = road
    q[CAR] = 0
    q[250:280, 260:400] = -1.5 * car
    q[280:325, 260:295], u[250:325, 260:295] = car, car / 2
    q, u = np.stack([q, u]) + np.random.default_rng(0).standard_normal((2, 512, 640), np.float32)
    i, valid = np.full(q.shape, 4000, np.float32), np.ones(q.shape, bool)
    return StokesFrame(3, i, q, u, valid, np.ones((4, 5), np.float32))


def test_the_car_is_marked_and_the_road_is_not():
    found = judge(street())
    marks = found.mask()
    assert marks[CAR].mean() > 0.6
    assert marks.sum() - marks[CAR].sum() < 0.01 * marks.size
    assert iou(found.regions[:1], np.array([[260.0, 250, 400, 330]])) > 0.5


def test_a_polarised_road_alone_is_seen_and_empty():
    stokes = street(road=0, car=0)
    rows, columns = np.indices(stokes.q.shape)
    stokes.q[np.abs(columns - 320) < 2 * (rows - 240)] -= 20
    found = judge(stokes)
    assert found.alive
    assert not found.mask().any()


def test_gain_and_offsets_change_nothing():
    stokes = street()
    other = replace(
        stokes, i=stokes.i - 9000, q=16 * stokes.q + 300, u=16 * stokes.u, noise=16 * stokes.noise
    )
    assert np.abs(judge(other).confidence.astype(int) - judge(stokes).confidence).max() <= 1


def test_thermal_equilibrium_is_blind():
    assert judge(street(road=0, car=0)).blind_reason == "no polarimetric contrast"


@pytest.mark.parametrize("method", ["multiscale", "global", "local"])
def test_invalid_pixels_are_never_a_detection(method):
    stokes = street(road=0)
    stokes.valid[CAR] = False
    assert not judge(stokes, method=method).mask()[CAR].any()


def test_the_published_threshold_takes_negative_q_or_any_polarisation():
    by_q = judge(street(), method="global", threshold_counts=30).mask()
    by_p = judge(street(), method="global", plane="p", threshold_counts=30 / 4000).mask()
    roof, side, road = (260, 350), (300, 270), (400, 100)
    assert [by_q[at] for at in (roof, side, road)] == [True, False, False]
    assert [by_p[at] for at in (roof, side, road)] == [True, True, False]


def test_real_unpolarised_frames_get_no_marks(data):
    stage = StokesStage(StokesSettings(), (0, 135, 45, 90))
    for path in sorted((data / "thermal-drive" / "frames").iterdir())[::10]:
        stokes = stage.process(Frame(0, cv2.imread(str(path), cv2.IMREAD_UNCHANGED)))
        assert judge(stokes).mask().mean() < 1e-3


def test_an_invalid_patch_does_not_stand_out_from_an_offset():
    q, valid = np.full((256, 320), 50, np.float32), np.ones((256, 320), bool)
    q[100:140, 100:160], valid[100:140, 100:160] = 0, False
    assert not significance(StokesFrame(0, q, q, q, valid, np.ones((1, 1), np.float32))).any()
