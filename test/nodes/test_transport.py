"""The transport profiles, on a host of their own: a network namespace with a dead-end cable."""

import os
import subprocess
import sys

import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.nodes.launch.transport import PROFILE_VARIABLES, transport_environment
from polar_vehicle_detection.resources import CONFIG

# It prints how many packets left by the cable.
HOST = """
ip link add cable type veth peer name end
for one in cable end; do echo 1 > /proc/sys/net/ipv6/conf/$one/disable_ipv6 || :; done
ip addr add 10.77.0.1/24 dev cable
for one in lo cable end; do ip link set $one up; done
ip route add default dev cable
mount -t tmpfs -o size=$0 tmpfs /dev/shm
"$@"
awk '/cable:/ {print $11}' /proc/net/dev
"""
# Humble, told to stay on the host, adds a loopback transport and leaves the profile's as they are.
# So does Jazzy's SYSTEM_DEFAULT, but for the addition.
NODE = """
import os, time, rclpy
from polar_vehicle_detection.nodes.launch.transport import transport_environment
os.environ.update(transport_environment())
if os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "SYSTEM_DEFAULT":
    del os.environ["ROS_LOCALHOST_ONLY"]
rclpy.init()
rclpy.create_node("one")
time.sleep(1)
"""
# Eight processes hold their memory at once. Each says whether it got the size that it asked for.
CROWD = """
import os, re, subprocess, sys
from pathlib import Path
from polar_vehicle_detection.nodes.launch.transport import transport_environment
os.environ.update(profile := transport_environment(8))
asked = int(re.search(r"<segment_size>(\\d+)", Path(max(profile.values())).read_text())[1])
node = "import os, rclpy; rclpy.init(); n = rclpy.create_node('one'); print(flush=True); input()"
def start():
    child = subprocess.Popen([sys.executable, "-c", node], stdin=-1, stdout=-1)
    child.stdout.readline()
    return child
for _ in range(2):  # The second crowd finds the memory of the first, which was killed.
    children = [start() for _ in range(8)]
    print(sum(path.stat().st_size >= asked for path in Path("/dev/shm").glob("fast*")))
    for child in children:
        child.kill()
        child.wait()
    for name in profile:
        del os.environ[name]
    os.environ.update(profile := transport_environment(8))
"""


@pytest.fixture
def host(monkeypatch):
    for name in PROFILE_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    isolated = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-ec", HOST]
    if subprocess.run([*isolated, "1m", "true"], capture_output=True).returncode:
        pytest.skip("cannot make network namespaces")

    def run(program, shared_memory="1g", **variables):
        command = [*isolated, shared_memory, sys.executable, "-c", program]
        printed = subprocess.check_output(command, env=os.environ | variables, timeout=240)
        return list(map(int, printed.split()))

    return run


@pytest.mark.parametrize("exported", ["", str(CONFIG / "fastdds.xml")], ids=["plain", "exported"])
@pytest.mark.parametrize("discovery", ["SYSTEM_DEFAULT", "LOCALHOST"], ids=["humble", "jazzy"])
def test_nothing_leaves_a_host_that_is_told_to_keep_to_itself(host, discovery, exported):
    variables = {"ROS_AUTOMATIC_DISCOVERY_RANGE": discovery, PROFILE_VARIABLES[0]: exported}
    assert host(NODE, ROS_LOCALHOST_ONLY="1", **variables) == [0]


def test_other_hosts_are_reached_otherwise(host):
    assert host(NODE, ROS_LOCALHOST_ONLY="0", ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT") > [0]


def test_the_profile_for_drivers_declares_no_network_transport_that_ros_would_leave_open():
    assert "<type>UDP" not in (CONFIG / "fastdds.xml").read_text()


def test_every_process_gets_its_share_of_dockers_shared_memory(host):
    assert host(CROWD, "64m")[:2] == [8, 8]


def test_too_little_shared_memory_names_the_remedy(monkeypatch):
    monkeypatch.setattr("polar_vehicle_detection.nodes.launch.transport.free_dead_segments", list)
    with pytest.raises(InputError, match="--shm-size"):
        transport_environment(10**6, {})
    assert transport_environment(10**6, {"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"}) == {}
