"""A camera that is mounted askew, or behind a mirror, must give the upright camera's answers."""

from dataclasses import replace

import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Intrinsics
from polar_vehicle_detection.io.calibration.lens import write_intrinsics
from polar_vehicle_detection.io.calibration.polarimeter import write_polarimeter_calibration
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.rig.cameras import (
    CameraSettings,
    camera_for_frame,
    load_camera,
)
from polar_vehicle_detection.pipeline.stages.base import Inputs, Outputs
from polar_vehicle_detection.pipeline.stages.stokes import PolarimeterStage
from polar_vehicle_detection.polarimetry.calibration.polarimeter import PolarimeterCalibration
from polar_vehicle_detection.stamped import Frame

SONY = (90, 45, 135, 0)
TERMS = (-0.2, 0.05, 0.01, -0.02, 0.003, 0.01, 0.0, 0.0, 0.004, -0.001, 0.007, 0.002)
LENS = Intrinsics((64, 48), 70.0, 75.0, 30.2, 25.1, TERMS)
DRIVERS = [
    {"device": "camera", "flip": flip, "rotate_deg": rotate_deg, "region": region}
    for flip in ("none", "horizontal", "vertical")
    for rotate_deg, region in ((0, [3, 2, 40, 32]), (90, [4, 5, 40, 32]), (180, None), (-90, None))
]


def turned(right, up, driver):
    """Where a direction in the sensor's picture points in the published one."""
    arrow = complex(right, up)
    arrow = {"none": arrow, "horizontal": -arrow.conjugate(), "vertical": arrow.conjugate()}
    return arrow[driver["flip"]] * np.exp(1j * np.radians(driver["rotate_deg"]))


def mosaic(angles_deg, modulation=1.0):
    """Of light that is polarised by 0.2, at 20 degrees."""
    cell = 1000 * (1 + 0.2 * modulation * np.cos(2 * np.radians(np.subtract(angles_deg, 20))))
    return np.tile(cell.reshape(2, 2), (24, 32)).astype(np.float32)


@pytest.mark.parametrize("driver", DRIVERS, ids=str)
@pytest.mark.parametrize("calibrated", [False, True])
def test_the_angle_of_polarisation_turns_with_the_picture(driver, calibrated, tmp_path):
    given, raw = {"layout": SONY}, mosaic(SONY)
    if calibrated:
        angles, modulation = np.array([84.0, 47, 131, -3]), np.array([0.5, 0.6, 0.7, 0.8])
        gain, offset = np.random.default_rng(0).uniform(1, 2, (2, 48, 64)).astype(np.float32)
        raw = mosaic(angles, modulation) / gain + offset
        given = {"calibration": tmp_path / "camera.npz"}
        fit = PolarimeterCalibration(gain, offset, gain < 0, SONY, angles, modulation)
        write_polarimeter_calibration(given["calibration"], fit)
    camera = CameraSettings(kind="polarimeter", driver=driver, **given)
    rig = Rig(cameras={"lwir": camera}, stokes={"balance_analysers": False})
    stage, outputs = PolarimeterStage(rig, "lwir"), Outputs()
    stage.start(rig)
    stage.process(Frame(0, camera.framing.picture(raw)), Inputs({}), outputs)
    stokes = outputs.items["lwir/stokes"]
    arrow = turned(np.cos(np.radians(20)), np.sin(np.radians(20)), driver)
    assert (stokes.q + 1j * stokes.u) / stokes.i == pytest.approx(0.2 * arrow**2, abs=1e-3)


@pytest.mark.parametrize("driver", DRIVERS, ids=str)
@pytest.mark.parametrize("lens", [LENS, replace(LENS, distortion=TERMS[:4], fisheye=True)])
def test_a_pixel_keeps_its_ray(driver, lens, tmp_path):
    write_intrinsics(tmp_path / "lens.yaml", lens)
    camera = CameraSettings(kind="thermal", driver=driver, camera_info=tmp_path / "lens.yaml")
    whole = np.zeros((48, 64))
    whole[8, 40] = 1
    picture = camera.framing.picture(whole)
    framed = load_camera(camera).intrinsics.for_frame(picture.shape[::-1])
    right, down, _ = lens.rays([40, 8])[0]
    arrow = turned(right, -down, driver)
    ray = framed.rays(np.argwhere(picture)[0, ::-1])[0]
    assert ray == pytest.approx([arrow.real, -arrow.imag, 1], abs=1e-6)


def test_a_focal_length_is_of_the_whole_unturned_sensor():
    def lens(**driver):
        sizes = {"focal_length_mm": 10, "sensor_width_mm": 8}
        camera = CameraSettings(kind="thermal", driver={"device": "camera", **driver}, **sizes)
        return camera_for_frame(camera, load_camera(camera), None, (48, 64)).intrinsics

    assert lens(rotate_deg=90) == Intrinsics((48, 64), 80, 80, 23.5, 31.5)
    assert lens(region=[0, 0, 48, 64]) is None


def test_a_region_must_fit_the_sensor_and_the_cells():
    driver = {"device": "camera", "region": [30, 0, 41, 32]}
    with pytest.raises(InputError, match="does not fit in 64x48"):
        CameraSettings(kind="thermal", driver=driver).framing.lens(LENS)
    with pytest.raises(ValueError, match="even width"):
        CameraSettings(kind="polarimeter", layout=SONY, driver=driver)
