"""Every verb takes every kind of recording, and none replaces its input."""

import csv
import shutil

import cv2
import numpy as np
import pytest

from polar_vehicle_detection.io.bags.writer import BagWriter
from polar_vehicle_detection.io.frames.images import write_image
from polar_vehicle_detection.io.frames.video_writer import VideoWriter
from polar_vehicle_detection.pipeline.rig import load_rig
from polar_vehicle_detection.resources import MODELS
from polar_vehicle_detection.stamped import Frame

START_NS, STEP_NS = 1_700_000_000 * 10**9, 40_000_000
# The times of their two frames, as `detections.csv` gives them.
RECORDINGS = {
    "numbered": ["", ""],
    "stack.tif": ["", ""],
    "clip.mp4": ["0.0", "0.04"],
    "stamped": ["1700000000.0", "1700000000.04"],
    "bag": ["1700000000.0", "1700000000.04"],
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, thermal_frames):
    monkeypatch.chdir(tmp_path)
    pictures = [frame.pixels for frame, _ in thermal_frames[:2]]
    for name in ("numbered", "stamped"):
        (tmp_path / name).mkdir()
    cv2.imwritemulti("stack.tif", pictures)
    with BagWriter(tmp_path / "bag") as bag, VideoWriter("clip.mp4", 25) as video:
        for number, pixels in enumerate(pictures):
            stamp_ns = START_NS + number * STEP_NS
            write_image(f"numbered/{number}.png", pixels)
            write_image(f"stamped/{stamp_ns}.png", pixels)
            bag.write("/thermal/image", Frame(stamp_ns, pixels), "lens")
            video.write(cv2.normalize(pixels, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U))
    write_image("mask.png", np.zeros_like(pictures[0]))
    (tmp_path / "rig.yaml").write_text("cameras: {lwir: {kind: thermal, ignore: mask.png}}")


def rows(path):
    with open(path) as file:  # noqa: PTH123
        return list(csv.DictReader(file))


@pytest.mark.parametrize("recording", RECORDINGS)
def test_each_verb_reads_it(run_pvd, tmp_path, recording):
    assert run_pvd("detect", recording, "--out", "found.csv")[0] == 0
    times = {row["frame"]: row["time_s"] for row in rows("found.csv")}
    assert times == dict(zip("01", RECORDINGS[recording], strict=True))
    assert run_pvd("stokes", recording, "--layout", "0,135,45,90", "--out", "stokes")[0] == 0
    assert len(list((tmp_path / "stokes").glob("*.npz"))) == 2
    assert run_pvd("init", recording, "--out", "draft.yaml")[0] == 0
    assert len(load_rig(tmp_path / "draft.yaml").cameras) == 1


@pytest.mark.parametrize(
    "command",
    [
        "detect numbered/0.png --out numbered/0.png",
        "detect numbered --out stamped/../numbered/1.png",
        "detect clip.mp4 --out link.csv",
        "detect bag --out bag/metadata.yaml",
        "detect clip.mp4 --rig rig.yaml --out rig.yaml",
        "detect clip.mp4 --rig rig.yaml --out mask.png",
        "detect clip.mp4 --model mine.onnx --out mine.onnx",
        "init clip.mp4 --out clip.mp4",
        "stokes numbered --layout 0,135,45,90 --pictures --out numbered",
        "track boxes.csv --rig rig.yaml --out boxes.csv",
        "run old/overlay.mp4 --rig rig.yaml --out old",
        "run lwir=clip.mp4 --rig old/rig_used.yaml --out old",
        "simulate --settings old/scene.yaml --out old",
        "train detector numbered --start mine.onnx --out mine.onnx",
        "evaluate detections boxes.csv old/scores.json --out old",
        "windows score mine.onnx numbered --out mine.onnx",
        "calibrate polarimeter --flat 20 clip.mp4 --layout 0,90,45,135 --out clip.mp4",
        "calibrate registration mask.png clip.mp4 --points boxes.csv --out boxes.csv",
    ],
)
def test_an_input_is_never_an_output(run_pvd, tmp_path, command):
    (tmp_path / "link.csv").symlink_to("clip.mp4")
    (tmp_path / "boxes.csv").write_text("0,1,2,30,40,1\n")
    shutil.copy(MODELS / "vehicle_window.onnx", "mine.onnx")
    (tmp_path / "old").mkdir()
    shutil.copy("clip.mp4", "old/overlay.mp4")
    for name in ("frames.csv", "scene.yaml", "scores.json", "rig_used.yaml"):
        (tmp_path / "old" / name).write_text("cameras: {lwir: {kind: thermal}}")
    before = {path: path.read_bytes() for path in tmp_path.rglob("[!.]*") if path.is_file()}
    code, printed = run_pvd(*command.split(), "--overwrite")
    assert code == 1 and "the input" in printed
    assert {path: path.read_bytes() for path in before} == before


def test_results_may_be_replaced_beside_the_frames(run_pvd, tmp_path):
    (tmp_path / "numbered/found.csv").touch()
    assert run_pvd("detect", "numbered", "--out", "numbered/found.csv", "--overwrite")[0] == 0


@pytest.mark.parametrize("verb", ["detect --out out.csv", "run --out out --rig rig.yaml"])
def test_the_model_option_replaces_the_detector(run_pvd, tmp_path, verb):
    (tmp_path / "mine.onnx").write_text("not a model")
    code, printed = run_pvd(*verb.split(), "numbered", "--model", "mine.onnx")
    assert code == 1 and "mine.onnx" in printed


@pytest.mark.parametrize("shape", [(8, 3000), (3000, 8), (2, 5000), (3, 3)])
def test_a_frame_of_any_shape_gets_a_result_or_a_message(run_pvd, tmp_path, shape):
    (tmp_path / "odd").mkdir()
    for number in range(3):
        write_image(
            f"odd/{number}.png", np.random.default_rng(number).integers(0, 255, shape, np.uint8)
        )
    (tmp_path / "odd.yaml").write_text("cameras: {lwir: {kind: thermal, rate_hz: 10}}")
    code, printed = run_pvd("run", "odd", "--rig", "odd.yaml", "--out", "out", "--cues")
    assert code == 0, printed
    assert [row["blind"] for row in rows("out/frames.csv")] == ["1"] * 3
