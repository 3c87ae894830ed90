"""The launch files, in a Python that has neither this package nor any library."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from polar_vehicle_detection.cli.live import command
from polar_vehicle_detection.resources import PACKAGE

ROOT = Path(__file__).parents[2]


@pytest.fixture
def launch(tmp_path):
    """Return what `pvd live` makes of the command line that a launch file gives it."""
    for name in ("launch", "config"):
        shutil.copytree(ROOT / name, tmp_path / "share" / PACKAGE / name)
    program = tmp_path / "lib" / PACKAGE / "pvd"
    program.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\nexit $CODE')
    program.chmod(0o755)

    def run(line, code=0):
        bare = [sys.executable, "-I", "-S", ROOT / "test/install/bare_launch.py", "launch", PACKAGE]
        variables = {"AMENT_PREFIX_PATH": str(tmp_path), "HOME": str(ROOT), "CODE": str(code)}
        printed = subprocess.check_output([*bare, *shlex.split(line)], env=variables, text=True)
        verb, *words = printed.splitlines()
        with command.make_context(verb, words) as context:
            return context.params

    return run


@pytest.mark.parametrize(("name", "platform"), [("vehicle", "moving"), ("static_sensor", "static")])
def test_a_live_launch_has_its_platform_and_an_example_rig(launch, name, platform):
    given = launch(f"{name}.launch.py")
    assert (given["platform"], given["rig_path"].name) == (platform, f"{name}.yaml")
    assert not any(given[key] for key in ("use_sim_time", "rviz", "out", "only", "input_text"))


def test_every_released_argument_reaches_pvd_live(launch):
    switches = ("rviz", "single_process", "vision_msgs", "loop", "lockstep")
    given = launch(
        "replay.launch.py rig:=~/config/paper.yaml 'input:=lwir=a visible=b' out:=-2024 rate:=2 "
        "namespace:=north only:=tracker,display " + " ".join(f"{one}:=True" for one in switches)
    )
    assert all(given[key] is True for key in (*switches, "use_sim_time"))
    assert (given["rig_path"], given["out"]) == (ROOT / "config/paper.yaml", Path("-2024"))
    assert (given["input_text"], given["rate"]) == ("lwir=a visible=b", 2)
    assert given["only"] == "tracker,display"
    assert given["ros_arguments"] == ["--ros-args", "-r", "__ns:=/north"]


def test_a_launch_fails_if_its_nodes_could_not_start(launch, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        launch("vehicle.launch.py", code=1)
    assert "its reason is above" in capfd.readouterr().err
