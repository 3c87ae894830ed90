"""Files that a release wrote give the values that they gave then.

Each release has a folder here, which is never changed. All of it is simulated or made up.
`expected.json` holds what that release computed from the files.
"""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from pydantic_core import to_jsonable_python
from rosbags.highlevel import AnyReader
from rosbags.typesys import get_types_from_msg

from polar_vehicle_detection.io.calibration.lens import read_intrinsics
from polar_vehicle_detection.io.calibration.registration import read_registration
from polar_vehicle_detection.pipeline.rig import load_rig
from polar_vehicle_detection.recognition.windows import Planes
from polar_vehicle_detection.recognition.windows.models import load_window_model

STORED = Path(__file__).parent / "0.1.0"
MESSAGES = Path(__file__).parents[2] / "msg"
EXPECTED = json.loads((STORED / "expected.json").read_text())


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def assert_holds(loaded, written):
    if isinstance(written, dict):
        for key, value in written.items():
            assert_holds(loaded[key] if isinstance(loaded, dict) else getattr(loaded, key), value)
    elif isinstance(loaded, Path):
        assert loaded == STORED / written
    else:
        assert to_jsonable_python(loaded) == written


@pytest.mark.parametrize("name", ["vehicle.yaml", "mast.yaml"])
def test_a_rig_keeps_every_value(name):
    assert_holds(load_rig(STORED / name), yaml.safe_load((STORED / name).read_text()))


def test_a_lens_and_a_registration_map_the_same_pixels():
    lens = read_intrinsics(STORED / "lens.yaml")
    assert lens.matrix == pytest.approx(np.array(EXPECTED["lens_matrix"]))
    x, y, w = read_registration(STORED / "registration.yaml", (128, 96), (64, 48)) @ (40, 20, 1)
    assert (x / w, y / w) == pytest.approx((0.5 * 40 + 3, 0.5 * 20 - 2), abs=1e-3)


def test_a_polarimeter_calibration_gives_the_true_radiance(run_pvd, tmp_path):
    """The mosaic is of a surface at 27 degrees Celsius, with Q/I = -0.02 and U/I = 0.01."""
    calibration, out = STORED / "polarimeter.npz", tmp_path / "stokes.npz"
    code, printed = run_pvd(
        "stokes", STORED / "mosaic.png", "--calibration", calibration, "--out", out
    )
    assert code == 0, printed
    i, q, u = (np.median(np.load(out)[name]) for name in "iqu")
    assert i == pytest.approx(EXPECTED["true_radiance"], rel=1e-3)
    assert (q / i, u / i) == pytest.approx((-0.02, 0.01), abs=3e-4)


def test_a_detector_finds_the_same_box(run_pvd, tmp_path):
    """It is two layers that were set by hand to find a bright patch of 40x24 pixels."""
    picture = np.random.default_rng(0).integers(100, 104, (512, 640), np.uint8)
    picture[200:224, 304:344] = 200
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in/patch.png"), picture)
    rig, out = STORED / "detector.yaml", tmp_path / "found.csv"
    code, printed = run_pvd("detect", tmp_path / "in", "--rig", rig, "--out", out)
    assert code == 0, printed
    best = max(rows_of(out), key=lambda row: float(row["score"]))
    box = [float(best[side]) for side in ("x1", "y1", "x2", "y2")]
    assert box == pytest.approx([304, 200, 344, 224], abs=1.5)
    assert float(best["score"]) == pytest.approx(EXPECTED["detector_score"], abs=0.02)


@pytest.mark.parametrize("name", EXPECTED["window_models"])
def test_a_window_model_gives_the_same_probabilities(name):
    arrays, expected = dict(np.load(STORED / "planes.npz")), EXPECTED["window_models"][name]
    model, boxes = load_window_model(STORED / name), arrays.pop("boxes")
    assert list(model.classes) == expected["classes"]
    assert model.simulation_only == expected["simulation_only"]
    probabilities = model.probabilities(Planes(**arrays), boxes)
    assert probabilities == pytest.approx(np.array(expected["probabilities"]), abs=5e-3)


@pytest.mark.parametrize("name", EXPECTED["messages"])
def test_a_released_message_keeps_its_fields(name):
    def fields(text):
        return get_types_from_msg(text, f"polar_vehicle_detection/msg/{name}")

    assert fields((MESSAGES / f"{name}.msg").read_text()) == fields(EXPECTED["messages"][name])


def test_a_result_bag_decodes_with_todays_messages():
    rclpy = pytest.importorskip("rclpy.serialization")
    from polar_vehicle_detection.msg import TrackArray

    with AnyReader([STORED / "result"]) as bag:
        records = bag.messages([one for one in bag.connections if one.topic == "/tracks"])
        frames = [rclpy.deserialize_message(bytes(data), TrackArray) for _, _, data in records]
    tracks, rows = [t for frame in frames for t in frame.tracks], rows_of(STORED / "tracks.csv")
    assert len(tracks) == len(rows) > 5
    for track, row in zip(tracks, rows, strict=True):
        assert (str(track.id), track.type) == (row["id"], row["type"])
        place = track.position
        assert (place.x, place.y) == pytest.approx((float(row["x_m"]), float(row["y_m"])), abs=0.01)
