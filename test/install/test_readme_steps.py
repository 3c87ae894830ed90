"""The README's steps for a workspace, with the Python and libraries of each Ubuntu release.

What apt would have installed is in the user's site folder, which shows through
`--system-site-packages` in the same way. ROS is Jazzy's wheels in both cases, under a prefix of
their own as in /opt/ros. `make test-install` runs this, as it downloads and takes minutes.
"""

import csv
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from polar_vehicle_detection.resources import PACKAGE
from scripts.set_up import mend_wheels

ROOT = Path(__file__).parents[2]
README = re.search(r"```sh\n(rosdep .*?)\n\n(ros2 .*?)\n", (ROOT / "README.md").read_text(), re.S)
STEPS, REPLAY = README.groups()
COLCON = "colcon-cmake colcon-ros colcon-bash colcon-recursive-crawl empy==3.3.4 lark pyyaml"
# Python, OpenCV, and the other libraries that ROS's desktop install and colcon bring.
UBUNTU = {
    "humble": (
        "3.10",
        "4.5.4.60",
        "numpy==1.21.5 coverage==6.2 scipy==1.8.0 pillow==9.0.1 packaging==21.3 setuptools==59.6.0",
    ),
    "jazzy": (
        "3.12",
        "4.6.0.66",
        "numpy==1.26.4 coverage==7.4.4 scipy==1.11.4 pillow==10.2.0 packaging==24.0 "
        "setuptools==68.1.2",
    ),
}
# rosdep has each of these for both Ubuntu 22.04 and 24.04, as an apt package.
SYSTEM_KEYS = {
    *("aravis", "aravis-dev", "iproute2"),
    *(f"python3-{name}" for name in ("gi", "numpy", "opencv", "pip", "venv")),
    *(f"python3-{name}" for name in ("hypothesis", "matplotlib", "pytest", "tabulate", "yaml")),
}


def find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    found = [*pyenv.glob(f"versions/{version}.*/bin/python3"), shutil.which(f"python{version}")]
    assert found[0], f"this needs Python {version}, on the path or in pyenv"
    return Path(found[0])


def imitate_ubuntu(folder, version, opencv, libraries):
    """Return the variables of a shell in which ROS is sourced."""
    ros, python = folder / "ros", folder / "bin/python3"
    python.parent.mkdir()
    python.symlink_to(find_python(version))
    dropped = re.compile("PYTHON|LD_LIBRARY|AMENT|CMAKE|COLCON|VIRTUAL_ENV|_?ROS_|ORT_")
    shell = {name: value for name, value in os.environ.items() if not dropped.match(name)}
    shell |= {"PATH": f"{python.parent}:{os.defpath}", "PYTHONUSERBASE": str(folder / "apt")}
    shell["PIP_NO_COMPILE"] = "false"  # pip reads this as `--no-compile`, which halves the time.
    locked = (ROOT / "requirements/lock.txt").read_text()
    wheels = re.findall(r"^(?:ros-|cv-bridge).*", locked, re.M)
    pip = [python, "-m", "pip", "install", "--quiet", "--no-warn-script-location"]
    apt = [f"opencv-contrib-python-headless=={opencv}", *libraries.split(), *COLCON.split()]
    for arguments in (["--user", *apt], ["--no-deps", "--prefix", ros, *wheels]):
        subprocess.run([*pip, *arguments], env=shell, check=True)
    mend_wheels(ros, python, shell)
    packages = ros / f"lib/python{version}/site-packages"
    return shell | {
        **dict.fromkeys(("AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH"), str(ros)),
        "PYTHONPATH": str(packages),
        "LD_LIBRARY_PATH": ":".join(map(str, [ros / "lib", *packages.glob("ros_*.libs")])),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    }


@pytest.mark.install
@pytest.mark.parametrize("distribution", UBUNTU)
def test_the_readmes_steps_end_in_tracks(distribution, drive, tmp_path):
    shell, workspace = imitate_ubuntu(tmp_path, *UBUNTU[distribution]), tmp_path / "workspace"
    left_out = shutil.ignore_patterns(".*", "__pycache__", "build", "install", "out")
    shutil.copytree(ROOT, workspace / "src" / PACKAGE, symlinks=True, ignore=left_out)
    shutil.copytree(drive, workspace, dirs_exist_ok=True)
    shutil.copy(next(drive.glob("bag/*.mcap")), workspace / "drive.mcap")

    def run(script):
        command = ["bash", "-ec", script]
        return subprocess.check_output(command, cwd=workspace, env=shell, text=True, timeout=1200)

    run(f"rosdep() {{ :; }}\n{STEPS}")
    versions = run(
        "venv/bin/python -c 'import cv2, numpy; print(cv2.__version__, numpy.__version__)'"
    )
    assert versions.startswith(f"{UBUNTU[distribution][1][:5]} 1.")  # as cv_bridge needs
    # A new shell, in which the virtual environment is not active.
    ros2 = f'ros2() {{ python3 -I -S {Path(__file__).with_name("bare_launch.py")} "$@"; }}'
    options = f"out:=result lockstep:=true namespace:={distribution}_{os.getpid()}"
    run(f"{ros2}\n. install/setup.bash\n{REPLAY} {options}")
    rows = list(csv.DictReader((workspace / "result/tracks.csv").read_text().splitlines()))
    assert len({row["id"] for row in rows if row["x_m"]}) >= 3
    assert "partial" not in (workspace / "result/report.html").read_text()


def test_the_dockerfile_takes_the_readmes_steps():
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert [step for step in STEPS.splitlines() if step not in dockerfile] == []


def test_rosdep_has_an_apt_package_for_every_system_key():
    """A pip key fails on Ubuntu 24.04, and python3-numba is not in it. ROS's own have no dash."""
    depends = [one for one in ElementTree.parse(ROOT / "package.xml").iter() if "depend" in one.tag]
    keys = {one.text for one in depends if "-" in one.text}
    assert {"python3-venv", "python3-opencv"} <= keys <= SYSTEM_KEYS
    assert not any(one.get("condition") for one in depends)
