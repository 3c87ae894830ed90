"""Calibrates a made-up camera with the thesis's contrasts, and then measures with it."""

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from polar_vehicle_detection.cli.calibrate.polarimeter import command
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.calibration.polarimeter import read_polarimeter_calibration
from polar_vehicle_detection.polarimetry import stokes
from polar_vehicle_detection.polarimetry.calibration.polarimeter import contrast
from polar_vehicle_detection.polarimetry.calibration.radiometry import band_radiance

SHAPE = (48, 64)
ANGLES_DEG = np.array([-3.0, 133.0, 47.0, 86.0])
CONTRASTS = np.array([0.52, 0.41, 0.41, 0.53])
DEAD, STUCK, FLICKERING = (10, 11), (30, 40), (21, 20)


def radiance(celsius):
    return band_radiance(celsius + 273.15)


class Camera:
    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.gain = 150 * self.rng.normal(1, 0.05, SHAPE)
        self.offset = self.rng.normal(2000, 100, SHAPE)
        self.gain[DEAD] = self.gain[STUCK] = self.offset[DEAD] = 0

    def frame(self, i, q=0.0, u=0.0):
        angle, modulation = (
            np.tile(values.reshape(2, 2), (24, 32))
            for values in (np.radians(2 * ANGLES_DEG), CONTRASTS / (2 - CONTRASTS))
        )
        light = (i + modulation * (q * np.cos(angle) + u * np.sin(angle))) / 2
        raw = self.offset + self.gain * light + self.rng.normal(0, 2, SHAPE) * (self.gain > 0)
        raw[FLICKERING] += self.rng.choice([-40, 40])
        return np.rint(raw).astype(np.uint16)

    def through_polariser(self, celsius, angle_deg):
        # The wires reflect the room, polarised across the light that they pass.
        passed, reflected = 0.45 * radiance(celsius), 0.4 * radiance(22)
        polarised = (passed - reflected) * np.exp(2j * np.radians(angle_deg))
        return self.frame(passed + reflected, polarised.real, polarised.imag)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root, camera = tmp_path_factory.mktemp("recordings"), Camera()
    recordings = {
        f"flat{celsius}": [camera.frame(radiance(celsius)) for _ in range(8)]
        for celsius in (10, 30, 50)
    }
    for celsius in (20, 60):
        recordings[f"turn{celsius}"] = [
            camera.through_polariser(celsius, 15 * k) for k in range(12)
        ]
        recordings[f"still{celsius}"] = [camera.through_polariser(celsius, 0) for _ in range(12)]
    recordings["clipped"] = [np.full(SHAPE, 16383, np.uint16)]
    recordings["small"] = [np.full((16, 16), 3000, np.uint16)]
    for name, frames in recordings.items():
        (root / name).mkdir()
        for index, frame in enumerate(frames):
            cv2.imwrite(str(root / name / f"{index}.png"), frame)
    return root


FLATS = "--flat 10 flat10 --flat 30 flat30 --flat 50 flat50 "
SERIES = "--series 60 turn60 --series 20 turn20 "


@pytest.fixture
def calibrate(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)

    def run(arguments):
        out = tmp_path / "polarimeter.npz"
        words = [*arguments.split(), "--out", str(out)]
        result = CliRunner().invoke(command, words, catch_exceptions=False)
        return result.output, read_polarimeter_calibration(out)

    return run


def test_the_camera_is_recovered_and_then_measures_truly(calibrate):
    report, calibration = calibrate(FLATS + SERIES + "--step-deg 15")
    assert calibration.layout == (0, 135, 45, 90) and "residual 0.0" in report
    np.testing.assert_allclose(calibration.angles_deg, ANGLES_DEG, atol=0.05)
    np.testing.assert_allclose(contrast(calibration.modulation), CONTRASTS, atol=0.002)
    assert set(map(tuple, np.argwhere(calibration.bad))) == {DEAD, STUCK, FLICKERING}

    i = radiance(27)
    result = stokes(Camera().frame(i, -0.02 * i, 0.01 * i), calibration=calibration)
    assert result.valid.all()
    assert np.median(result.q / result.i) == pytest.approx(-0.02, abs=3e-4)
    assert np.median(result.u / result.i) == pytest.approx(0.01, abs=3e-4)
    assert np.abs(calibration.temperature_k(result.i) - 300.15).max() < 0.3
    with pytest.raises(InputError, match=r"16x16, but .* 64x48"):
        stokes(np.ones((16, 16)), calibration=calibration)
    with pytest.raises(InputError, match="calibration has"):
        stokes(np.ones(SHAPE), (90, 45, 135, 0), calibration=calibration)
    with pytest.raises(InputError, match="already exists"):
        calibrate(FLATS + "--layout 0,135,45,90")


def test_two_single_flat_frames_and_a_layout_are_enough(calibrate):
    report, calibration = calibrate(
        "--flat 10 flat10/0.png --flat 50 flat50/0.png --layout 0,135,45,90"
    )
    assert "taken as ideal" in report
    result = stokes(Camera().frame(radiance(30)), calibration=calibration)
    assert result.dolp.max() < 0.002


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (FLATS, "give --layout"),
        ("--flat 10 flat10 --layout 0,135,45,90", "two or more"),
        ("--flat 10 flat10 --flat 50 flat10 --layout 0,135,45,90", "differ by only"),
        ("--flat 50 flat10 --flat 10 flat50 --layout 0,135,45,90", "swapped"),
        ("--flat 10 flat10 --flat 90 clipped --layout 0,135,45,90", "clipped"),
        ("--flat 10 flat10 --flat 90 small --layout 0,135,45,90", "16x16, but others are 64x48"),
        (FLATS.replace("30 flat30", "45 flat30") + "--layout 0,135,45,90", "off the line"),
        (FLATS + "--series 20 turn20 --step-deg 15", "two --series"),
        (FLATS + SERIES, "--step-deg"),
        (FLATS + SERIES + "--step-deg 90", "cannot determine"),
        (FLATS + SERIES + "--step-deg 1", "cannot determine"),
        (FLATS + SERIES + "--step-deg 20", "Malus"),
        (FLATS + SERIES + "--angles-deg 0,30,60,90,120", "do not divide"),
        (FLATS + SERIES + "--angles-deg 0,x", "takes numbers"),
        (FLATS + SERIES + "--step-deg -15 --layout 0,135,45,90", "anticlockwise"),
        (FLATS + "--series 20 turn60 --series 60 turn20 --step-deg 15", "does not read higher"),
        (FLATS + "--series 20 still20 --series 60 still60 --step-deg 15", "hardly follow"),
    ],
)
def test_recordings_that_cannot_determine_the_result_are_refused(calibrate, arguments, message):
    with pytest.raises(InputError, match=message):
        calibrate(arguments)
