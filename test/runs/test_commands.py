"""Batches as users start them. The scheduler and the workers are Dask's own programs."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.runs.batch import group_recordings
from polar_vehicle_detection.runs.checkpoint import Checkpoint
from polar_vehicle_detection.runs.workers import SERIAL, Workers
from polar_vehicle_detection.simulation import stills
from polar_vehicle_detection.training.svm.fit import Examples, search_grid

RIG = "cameras: {lwir: {kind: thermal, rate_hz: 10, focal_length_mm: 13, sensor_width_mm: 11}}\n"
SMALL = ("--size", 64, 48, "--no-visible")


def until(condition):
    deadline_s = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.05)


@pytest.fixture
def cluster(tmp_path_factory):
    """Return a scheduler's address and its two workers, whose working folder is not the user's."""
    home, processes = tmp_path_factory.mktemp("cluster"), []

    def start(*arguments):
        place = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        command = [sys.executable, "-m", "dask", *arguments, *place, "--scheduler-file", "address"]
        processes.append(subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", ".")
        until(lambda: (home / "address").exists() and "}" in (home / "address").read_text())
        yield json.loads((home / "address").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def drives(tmp_path, thermal_frames, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, first in (("a", 0), ("b", 6)):
        Path(name).mkdir()
        for index, (frame, _) in enumerate(thermal_frames[first : first + 4]):
            cv2.imwrite(f"{name}/{index}.png", frame.pixels[::2, ::2])
    Path("bad.mcap").write_text("not a bag")
    Path("rig.yaml").write_text(RIG + "cues: [thermal]")


def contents(folder, pattern="*.*"):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob(pattern)}


def test_a_cluster_gives_the_serial_results_and_a_killed_worker_loses_nothing(
    run_pvd, drives, cluster
):
    address, workers = cluster
    killed = []
    # A pipe in place of a frame holds the worker in the middle of its recording.
    Path("a/3.png").rename("real.png")
    os.mkfifo("a/3.png")

    def kill_the_worker_of_a():
        with Path("a/3.png").open("wb"):
            Path("real.png").replace("a/3.png")
            # Frames are read ahead, so the earlier ones may not have been written yet.
            deadline_s = time.monotonic() + 300
            while not Path("out/a/tracks.csv").exists() and time.monotonic() < deadline_s:
                time.sleep(0.05)
            for worker in workers:
                paths = [file.path for file in psutil.Process(worker.pid).open_files()]
                if any(path.endswith("out/a/tracks.csv") for path in paths):
                    worker.kill()
                    worker.wait()
                    killed.append(worker)

    killer = threading.Thread(target=kill_the_worker_of_a, daemon=True)
    killer.start()
    options = ("--rig", "rig.yaml", "--scheduler", address, "--out", "out")
    code, printed = run_pvd("run", "a", "bad.mcap", "b", *options)
    killer.join(10)
    assert len(killed) == 1
    assert code == 1 and "1 of 3 failed: bad." in printed
    for name in "ab":
        assert run_pvd("run", name, "--rig", "rig.yaml", "--out", f"alone-{name}")[0] == 0
        assert contents(f"out/{name}", "*.csv") == contents(f"alone-{name}", "*.csv")
        assert len(Path(f"out/{name}/tracks.csv").read_text().splitlines()) > 2
        assert cv2.VideoCapture(f"out/{name}/overlay.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 4

    for name, options in (
        ("scenes", ("--seed", 1, "--seed", 2, "--duration-s", 0.1)),
        ("stills", ("--stills", 6)),
    ):
        for out, place in (("far", ("--scheduler", address)), ("near", ("--workers", 1))):
            assert run_pvd("simulate", *SMALL, *options, *place, "--out", f"{out}/{name}")[0] == 0
    assert contents("far") == contents("near")
    assert Path("far/scenes/scene-seed-2/bag/bag.mcap").exists()

    features = np.random.default_rng(0).normal(size=(60, 2)).astype(np.float32)
    examples = Examples(features, (np.hypot(*features.T) > 1) * 1, np.arange(60) % 3, False)
    for kernel in ("linear", "rbf"):
        near, far = (
            search_grid(examples, kernel, "scaled", Checkpoint(), pool)
            for pool in (SERIAL, Workers(scheduler=address))
        )
        assert near == far


def test_a_second_run_does_only_what_is_left_and_keeps_other_results(run_pvd, drives, caplog):
    def run(*options):
        return run_pvd(
            "run", "a", "c", "--rig", "rig.yaml", "--out", "out", "--workers", 1, *options
        )

    def written_ns(name):
        return Path("out", name, "tracks.csv").stat().st_mtime_ns

    assert run()[0] == 1
    assert "c: there is no file or folder" in caplog.text
    first_ns = written_ns("a")
    shutil.copytree("b", "c")
    code, printed = run()
    assert code == 0 and printed.count("from an earlier run") == 1

    os.utime("c/0.png", (0, 0))
    assert "1 of 2 failed: c." in run()[1]
    assert "2 of 2 failed" in run("--smooth")[1]
    assert "other inputs or settings" in caplog.text
    assert written_ns("a") == first_ns
    assert run("--overwrite")[0] == 0
    assert written_ns("a") > first_ns

    assert run_pvd("run", "b", "--rig", "rig.yaml", "--out", "out/a", "--overwrite")[0] == 0
    assert "1 of 2 failed: a." in run()[1]


def test_interrupted_stills_are_a_whole_set_and_are_resumed(run_pvd, tmp_path, monkeypatch):
    write_scene, written = stills._write_scene, []

    def interrupted_once(settings, scene, *rest):
        written.append(scene)
        if len(written) == 2:
            raise KeyboardInterrupt
        return write_scene(settings, scene, *rest)

    def count_after_a_run():
        run_pvd("simulate", *SMALL, "--stills", 6, "--out", tmp_path)
        return len(json.loads((tmp_path / "images.json").read_text())["images"])

    monkeypatch.setattr(stills, "_write_scene", interrupted_once)
    assert [count_after_a_run() for _ in range(3)] == [5, 6, 6]
    assert written == ["scene00000", "scene00001", "scene00001"]
    assert len(list((tmp_path / "images").iterdir())) == 6


def test_cameras_inputs_are_paired_in_order():
    expected = [{"a": Path(f"/a{n}"), "b": Path(f"/b{n}")} for n in (1, 2)]
    assert group_recordings(["a=/a1", "b=/b1", "a=/a2", "b=/b2"]) == expected
    assert group_recordings(["a=/a1", "a=/a2", "b=/b1", "b=/b2"]) == expected
    with pytest.raises(InputError, match="2 for a, 1 for b"):
        group_recordings(["a=/a1", "a=/a2", "b=/b1"])


@pytest.mark.parametrize(
    ("inputs", "cause"), [(("a/0.png", "a/1.png"), "give the folder"), (("a", "./a/"), "share")]
)
def test_inputs_that_are_no_batch_are_refused(run_pvd, drives, inputs, cause):
    code, printed = run_pvd("run", *inputs, "--rig", "rig.yaml", "--out", "out")
    assert code == 1 and cause in printed
    assert not Path("out").exists()
