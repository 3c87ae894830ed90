import os
import shutil
import subprocess
import sys

import cv2
import pytest

from polar_vehicle_detection.pipeline.rig import load_rig
from polar_vehicle_detection.runs.run import run_recording

ISOLATED = ["unshare", "--map-root-user", "--net", "--mount", "bash", "-ec"]
RIG = """
silence_s: 60
publish_tf: false
cues: [thermal]
cameras: {lwir: {kind: thermal, rate_hz: 10, focal_length_mm: 13, sensor_width_mm: 11}}
"""
# Each host has its own network and shared memory, and a cable to the other alone.
HOSTS = """
mount -t tmpfs tmpfs /run
ip netns add far
ip link add near type veth peer name far netns far
up='ip link set lo up; ip addr add 10.77.0.$1/24 dev $0; ip link set $0 up
    ip route add 224.0.0.0/4 dev $0; mount -t tmpfs tmpfs /dev/shm; shift; exec "$@"'
live=("$0" -c 'from polar_vehicle_detection.cli.main import main; main()' live --rig rig.yaml)
ip netns exec far bash -ec "$up" far 2 "${live[@]}" --only recognition,tracker,display &
trap "kill $!; wait" EXIT
unshare --mount bash -ec "$up" near 1 "${live[@]}" --only thermal_hypotheses,fusion \
    frames --lockstep --out ros
"""


def test_nodes_on_two_hosts_give_the_same_tracks_as_offline(tmp_path, thermal_frames):
    probe = "mount -t tmpfs tmpfs /run; ip netns add far; ip link add near type veth"
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, probe]).returncode:
        pytest.skip("cannot make network namespaces")
    (tmp_path / "frames").mkdir()
    for index, (frame, _) in enumerate(thermal_frames[:6]):
        cv2.imwrite(str(tmp_path / f"frames/{index}.png"), frame.pixels)
    (tmp_path / "rig.yaml").write_text(RIG)
    rig = load_rig(tmp_path / "rig.yaml")
    assert run_recording([str(tmp_path / "frames")], rig, tmp_path / "offline").vehicles

    discovery = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": "0"}
    command = [*ISOLATED, HOSTS, sys.executable]
    subprocess.run(command, cwd=tmp_path, env=os.environ | discovery, check=True, timeout=240)
    tracks = [(tmp_path / name / "tracks.csv").read_text() for name in ("ros", "offline")]
    assert tracks[0] == tracks[1]
