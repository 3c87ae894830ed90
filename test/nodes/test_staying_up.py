"""`pvd live` as a process of its own, while its nodes are killed and its disk fills."""

import os
import subprocess
import sys
from contextlib import suppress

import cv2
import psutil
import pytest

from polar_vehicle_detection.nodes.track_ids import KeptIds

RIG = "cameras: {lwir: {kind: thermal, rate_hz: 10}}\ncues: [thermal]\n"
PVD = (sys.executable, "-c", "from polar_vehicle_detection.cli.main import main; main()")
SMALL_DISK = ("unshare", "--map-root-user", "--mount", "sh", "-ec")
SMALL_DISK += ('mount -t tmpfs -o size=100k tmpfs disk; exec "$@"', "sh")


@pytest.fixture
def live(peer, tmp_path, thermal_frames):
    """Start a replay that never ends. Return its process, and a list that its tracks fill."""
    from polar_vehicle_detection.msg import TrackArray

    for name in ("frames", "disk"):
        (tmp_path / name).mkdir()
    for index, (frame, _) in enumerate(thermal_frames):
        cv2.imwrite(str(tmp_path / f"frames/{index}.png"), frame.pixels)
    (tmp_path / "rig.yaml").write_text(RIG)

    def start(*before, **variables):
        words = f"live frames --rig rig.yaml --out disk/out --loop --namespace {peer.namespace}"
        command = [*before, *PVD, *words.split(), "--rate=0.25"]
        peer.children.append(subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables))
        return peer.children[-1], peer.collect(TrackArray, "tracks")

    return start


def node(parent, name):
    for child in psutil.Process(parent.pid).children():
        with suppress(psutil.Error):
            if name in child.cmdline():
                return child
    return None


def ids_in(messages):
    return {track.id for message in messages for track in message.tracks}


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_tracking_outlives_a_killed_recorder_and_a_restarted_tracker_reuses_no_id(
    peer, live, capfd
):
    from polar_vehicle_detection.msg import TrackArray

    process, tracks = live()
    peer.until(lambda: ids_in(tracks))
    node(process, "recorder").kill()
    peer.until(lambda: "the recorder has ended" in capfd.readouterr().err)
    seen = len(tracks)
    peer.until(lambda: ids_in(tracks[seen + 3 :]))

    tracker = node(process, "tracker")
    tracker.kill()
    peer.until(lambda: has_ended(tracker))
    before, after = ids_in(tracks), peer.collect(TrackArray, "tracks")
    peer.until(lambda: ids_in(after))
    assert min(ids_in(after)) > max(before)

    process.terminate()
    assert process.wait(60) == 1
    assert "are partial" in capfd.readouterr().err


def test_tracking_outlives_a_full_disk(peer, live, capfd):
    from diagnostic_msgs.msg import DiagnosticArray

    if subprocess.run([*SMALL_DISK[:-2], "mount -t tmpfs tmpfs /mnt"]).returncode:
        pytest.skip("cannot mount a small disk")
    process, tracks = live(*SMALL_DISK)
    reports = peer.collect(DiagnosticArray, "/diagnostics")

    def errors():
        statuses = [status for report in reports for status in report.status]
        return [s.message for s in statuses if s.level == s.ERROR and peer.namespace in s.name]

    peer.until(lambda: any("No space left" in message for message in errors()))
    seen = len(tracks)
    peer.until(lambda: ids_in(tracks[seen + 3 :]))
    process.terminate()
    assert process.wait(60) == 1
    printed = capfd.readouterr().err
    assert printed.count("recording has stopped") == 1 and "are partial" in printed
    assert "Traceback" not in printed


def test_kill_9_leaves_no_orphan_and_a_report_that_says_it_is_partial(peer, live, tmp_path, capfd):
    """The home folder, where ROS keeps its logs, cannot be written either."""
    process, _ = live(HOME="/proc/no-home")
    table = tmp_path / "disk/out/tracks.csv"
    peer.until(table.exists)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    peer.until(lambda: all(map(has_ended, children)))
    assert len(children) >= 3
    assert "These results are partial" in table.with_name("report.html").read_text()
    assert "Traceback" not in capfd.readouterr().err


def test_a_tracker_without_a_supervisor_goes_on_from_the_last_in_its_namespace(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("polar_vehicle_detection.nodes.track_ids.runtime_folder", lambda: tmp_path)
    KeptIds("/north").next += 70000
    assert (KeptIds("/north").next, KeptIds("/south").next) == (70001, 1)
