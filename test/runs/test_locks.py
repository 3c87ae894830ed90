"""Two commands that are given one output."""

import subprocess
import sys

import cv2
import pytest

HOLDER = """
import sys, pathlib
from polar_vehicle_detection.runs import locks
with getattr(locks, sys.argv[1])(pathlib.Path(sys.argv[2])):
    print(flush=True)
    input()
"""


@pytest.mark.parametrize(
    ("lock", "verb"), [("reserved", "run"), ("reserved", "detect"), ("locked", "run")]
)
def test_the_second_is_refused_and_touches_nothing(
    run_pvd, tmp_path, thermal_frames, monkeypatch, lock, verb
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "frames").mkdir()
    cv2.imwrite("frames/0.png", thermal_frames[0][0].pixels)
    (tmp_path / "rig.yaml").write_text("cameras: {lwir: {kind: thermal, rate_hz: 10}}\ncues: []")
    (tmp_path / "link").symlink_to(tmp_path)
    if lock == "locked":  # as by a run in another container, which has written nothing yet
        (tmp_path / "out").mkdir()
    words = (verb, "frames", "--rig", "rig.yaml", "--out", "link/out", "--overwrite")
    first = [sys.executable, "-c", HOLDER, lock, "out"]
    with subprocess.Popen(first, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        code, printed = run_pvd(*words)
        holder.kill()
    assert code == 1 and "another run is writing to link/out" in printed
    assert not (tmp_path / "out").is_file() and not list(tmp_path.glob("out/*"))
    assert run_pvd(*words)[0] == 0  # A killed run leaves no lock behind.
