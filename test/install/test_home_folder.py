"""The user's home folder: no library leaves telemetry there, and none needs to write there."""

import os
import subprocess
import sys

import cv2
import pytest

PVD = "from polar_vehicle_detection.cli.main import main; main()"
RIG = "cameras: {lwir: {kind: thermal, rate_hz: 10}}\ncues: [thermal]"


@pytest.fixture
def python(tmp_path, thermal_frames):
    (tmp_path / "frames").mkdir()
    cv2.imwrite(str(tmp_path / "frames/0.png"), thermal_frames[0][0].pixels)
    (tmp_path / "rig.yaml").write_text(RIG)
    unset = ("ORT_", "HF_HUB_DISABLE", "XDG_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(unset)}

    def run(home, program, *words):
        command, env = [sys.executable, "-c", program, *words], variables | {"HOME": str(home)}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(
    "entry",
    [
        (PVD, "detect", "frames", "--out", "found.csv"),
        ("from polar_vehicle_detection import Detector; Detector()('frames/0.png')",),
        ("import polar_vehicle_detection.hypotheses.thermal",),
    ],
    ids=["command", "front door", "one module"],
)
def test_no_entry_point_leaves_a_device_id_or_an_event_queue(python, tmp_path, entry):
    """ONNX Runtime writes both as it is imported, unless its telemetry is off by then."""
    (tmp_path / "home").mkdir()
    python(tmp_path / "home", *entry)
    assert list((tmp_path / "home").rglob("*")) == []


def test_importing_the_package_turns_telemetry_off_before_any_library_is_loaded(python, tmp_path):
    """Nodes, workers and commands all import it first."""
    program = "import os, sys, polar_vehicle_detection; print(*sys.modules, *os.environ.items())"
    printed = python(tmp_path, program)
    assert "('ORT_DISABLE_TELEMETRY', '1')" in printed and " onnxruntime" not in printed
    assert "('HF_HUB_DISABLE_TELEMETRY', '1')" in printed and " huggingface_hub" not in printed


def test_a_run_needs_no_writable_home(python):
    words = ("run", "frames", "--rig", "rig.yaml", "--out", "out")
    assert "in 1 frames" in python("/proc/no-home", PVD, *words)
