import csv
import json
import signal
import subprocess
import sys
import threading
from contextlib import closing
from itertools import islice

import cv2
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polar_vehicle_detection import passwords, run
from polar_vehicle_detection.io.cameras.rtsp import StreamClock
from polar_vehicle_detection.pipeline.driver import Driver
from polar_vehicle_detection.pipeline.feed import Feed, live_rig
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.runs.rolling import RollingFolder

PVD = [sys.executable, "-c", "from polar_vehicle_detection.cli.main import main; main()"]
RIG = "cameras: {lwir: {kind: thermal}}\nsite: {lines: {gate: {px: [[80, 0], [80, 128]]}}}\n"
FRAMES = [
    cv2.resize(blocks, (160, 128))
    for blocks in np.random.default_rng(0).integers(0, 255, (15, 16, 20), np.uint8)
]


def rig_of(address):
    return live_rig([address], Rig.model_validate({"cameras": {"lwir": {"kind": "thermal"}}}))


@pytest.mark.parametrize(
    ("address", "shown", "sent"),
    [
        ("rtsp://u:p@ss/w#rd@cam/1", "rtsp://u:***@cam/1", "rtsp://u:p%40ss%2Fw%23rd@cam/1"),
        ("rtsp://u:p%40ss@cam:554/1", "rtsp://u:***@cam:554/1", "rtsp://u:p%40ss@cam:554/1"),
        (
            "rtsp://cam/user=u&password=hush&channel=1",
            "rtsp://cam/user=u&password=***&channel=1",
            "",
        ),
        ("rtsp://cam:554/1", "rtsp://cam:554/1", ""),
    ],
)
def test_a_password_is_hidden_and_is_sent_as_a_camera_needs_it(address, shown, sent):
    assert passwords.conceal(f"lwir={address}") == f"lwir={shown}"
    assert passwords.reveal(shown) == (sent or address)


def test_a_password_may_come_from_the_environment(monkeypatch):
    monkeypatch.setenv(passwords.VARIABLE, "a/b")
    for address in ("rtsp://me@gate/1", "rtsp://me:***@gate/1"):
        assert passwords.reveal(address) == "rtsp://me:a%2Fb@gate/1"


@pytest.mark.parametrize(
    ("command", "driver"),
    [
        ("run --rig ADDRESS --out out", "null"),
        ("run ADDRESS --rig rig.yaml --out out --smooth", "null"),
        ("detect ADDRESS --out found.csv", "null"),
        ("ADDRESS", "null"),
        ("run --rig rig.yaml --out out", "ADDRESS"),
        ("run --rig rig.yaml --out out", "{device: ADDRESS, rate_hz: 5}"),
        ("run --rig rig.yaml --out out", "{device: ADDRESS, device: ADDRESS}"),
    ],
)
def test_no_error_shows_a_password(command, driver, run_pvd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("setproctitle.setproctitle", lambda title: None)
    address = "rtsp://admin:hush-hush@127.0.0.1:1/road"
    rig = f"cameras: {{lwir: {{kind: thermal, driver: {driver}}}}}"
    (tmp_path / "rig.yaml").write_text(rig.replace("ADDRESS", f'"{address}"'))
    code, printed = run_pvd(*command.replace("ADDRESS", address).split())
    assert code != 0 and "Error" in printed and "hush" not in printed


@given(st.integers(0, 1000), st.floats(-2e-4, 2e-4))
def test_stamps_keep_the_streams_intervals_and_follow_the_system_clock(seed, drift):
    stream_ns = np.arange(3000) * 10**8
    true_ns = 10**18 + np.rint(stream_ns * (1 + drift)).astype(int)
    arrivals_ns = true_ns + np.random.default_rng(seed).integers(0, 3 * 10**7, 3000)
    arrivals_ns[:10] = arrivals_ns[10]  # They waited while the stream was opened.
    clock = StreamClock()
    stamps = [
        clock.stamp_ns(*pair) for pair in zip(stream_ns.tolist(), arrivals_ns.tolist(), strict=True)
    ]
    assert np.abs(np.diff(stamps[20:]) / 1e8 - 1).max() <= 0.00101
    assert np.abs(stamps[20:] - true_ns[20:]).max() < 4e7
    assert clock.stamp_ns(0, int(arrivals_ns[-1])) is None  # The camera has restarted its times.


def test_frames_come_with_the_streams_times(network_camera):
    driver = Driver(rig_of(network_camera(FRAMES, 15).address).cameras["lwir"], 30)
    with closing(driver.frames_of_one_connection(threading.Event())) as frames:
        first, *others = islice(frames, 8)
    assert np.diff([frame.stamp_ns for frame in others]) == pytest.approx(1e9 / 15, rel=0.002)
    assert min(np.abs(first.pixels[..., 0] - sent.astype(int)).mean() for sent in FRAMES) < 15


def test_a_slow_reader_gets_the_newest_frame(network_camera, until):
    feed = Feed(rig_of(network_camera(FRAMES, 15).address))
    with closing(feed.items()) as items:
        first = list(islice(items, 2))[1][1]
        until(lambda: feed._newest and feed._newest["lwir"].stamp_ns > first.stamp_ns + 10**9)
        assert list(islice(items, 2))[1][1].stamp_ns > first.stamp_ns + 10**9


def test_python_runs_on_a_stream_and_a_quiet_scene_is_not_blind(network_camera):
    # The encoder repeats each picture exactly, for most of a second.
    camera = network_camera([FRAMES[0]] * 15 + [FRAMES[1]] * 15, 15)
    results = list(islice(run(camera.address), 30))
    assert [result.frame for result in results] == list(range(30))
    assert not any(result.tracks.blind for result in results)


def test_a_wrong_password_ends_the_run_and_leaves_nothing(
    network_camera, run_pvd, tmp_path, monkeypatch
):
    monkeypatch.setattr("setproctitle.setproctitle", lambda title: None)
    camera = network_camera(FRAMES, 15)
    (tmp_path / "rig.yaml").write_text(RIG)
    address = camera.address.replace(camera.password, "hush")
    code, printed = run_pvd(
        "run", address, "--rig", tmp_path / "rig.yaml", "--out", tmp_path / "out"
    )
    assert code == 1 and "refuses this user and password" in printed and "hush" not in printed
    assert not (tmp_path / "out").exists()


def test_a_run_outlives_its_server_rolls_over_and_keeps_the_password(
    network_camera, tmp_path, until
):
    camera, out = network_camera(FRAMES, 15), tmp_path / "out"
    (tmp_path / "rig.yaml").write_text(RIG)
    told, log = tmp_path / "told", tmp_path / "log"
    options = ["--rig", tmp_path / "rig.yaml", "--out", out, "--json", "--roll-s", "3"]
    with told.open("w") as stdout, log.open("w") as stderr:
        job = subprocess.Popen(
            [*PVD, "run", camera.address, *options], stdout=stdout, stderr=stderr
        )

    def states():
        assert job.poll() is None, log.read_text()
        lines = [json.loads(line) for line in told.read_text().split("\n")[:-1]]
        return [line for line in lines if line["event"] in ("blind", "seeing")]

    try:
        until(lambda: len(list(out.glob("earlier/*"))) >= 2 and len(states()) % 2 == 0)
        process, before = psutil.Process(job.pid), len(states())
        commands = [" ".join(one.cmdline()) for one in (process, *process.children(recursive=True))]
        camera.kill()
        until(lambda: len(states()) > before and "refused" in log.read_text())
        camera.start()
        until(lambda: "frames again" in log.read_text() and states()[-1]["event"] == "seeing")
        outage_s = max(line.get("blind_s", 0) for line in states()[before:])
        job.send_signal(signal.SIGTERM)
        assert job.wait(120) == 0
    finally:
        job.kill()
    rows = [
        row
        for row in csv.DictReader((out / "all_counts.csv").open())
        if row["direction"] == "leftward"
    ]
    blind_s = sum(float(row["blind_s"]) for row in rows) / len({row["type"] for row in rows})
    assert outage_s >= 1 and blind_s >= outage_s - 0.2
    assert "admin:***@" in commands[0] and "admin:***@" in (out / "report.html").read_text()
    files = [told, log, *(file for file in out.rglob("*") if file.is_file())]
    assert not [file for file in files if b"s3cr" in file.read_bytes()]
    assert "s3cr" not in "".join(commands) and "Traceback" not in log.read_text()


def test_a_period_ends_early_when_it_has_grown_large(tmp_path, monkeypatch):
    for name in ("MIN_FREE_BYTES", "MIN_PERIOD_BYTES"):
        monkeypatch.setattr(f"polar_vehicle_detection.runs.rolling.{name}", 0)
    rolling = RollingFolder(tmp_path, keep_bytes=4000, overwrite=False)
    for size, is_full in ((900, False), (1100, True)):
        (tmp_path / "overlay.mp4").write_bytes(bytes(size))
        assert rolling.is_full() == is_full


def test_old_videos_go_first_and_counts_stay(tmp_path, monkeypatch):
    monkeypatch.setattr("polar_vehicle_detection.runs.rolling.MIN_FREE_BYTES", 0)
    for number in range(5):
        # A new one each time, as when a service restarts.
        RollingFolder(tmp_path, keep_bytes=2500, overwrite=False).begin_period()
        for name in ("counts.csv", "events.csv", "frames.csv"):
            (tmp_path / name).write_text(f"header\n{number}\n")
        (tmp_path / "overlay.mp4").write_bytes(bytes(1000))
        (tmp_path / "notes.txt").write_text("mine")
    periods = sorted((tmp_path / "earlier").iterdir())
    assert [(period / "overlay.mp4").exists() for period in periods] == [False, False, True, True]
    RollingFolder(tmp_path, 0, overwrite=False).join_counts()
    assert (tmp_path / "all_counts.csv").read_text().split() == ["header", *"01234"]
    RollingFolder(tmp_path, 0, overwrite=False).begin_period()
    left = {file.name for file in tmp_path.rglob("*.*")}
    assert left == {"counts.csv", "events.csv", "all_counts.csv", "notes.txt", ".live"}
