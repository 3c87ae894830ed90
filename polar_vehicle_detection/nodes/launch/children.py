"""Start and stop one process of a rig."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from polar_vehicle_detection.nodes.launch.plan import STAGE_GROUP, Process
from polar_vehicle_detection.resources import PACKAGE

STOP_PATIENCE_S = 15
# A node's exit code for a fault in its settings, which would come again; and for a crash.
SET_UP_WRONGLY, CRASHED = 1, 70
PR_SET_PDEATHSIG = 1
# Tells the recorder that a replay has reached its end, so that the results are not partial.
REPLAY_ENDED = signal.SIGUSR1
# Names one run's file of track ids. Without it, a tracker goes on from the last one in its
# namespace, as a node cannot tell whether it is a new run or a restart.
ID_FILE_VARIABLE = "PVD_TRACK_ID_FILE"


def end_with(parent_pid: int) -> None:
    """Have Linux terminate this process when its parent ends, even by `kill -9`."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    os.kill(parent_pid, 0)  # This raises if it has ended already.


def log_arguments() -> list[str]:
    """ROS refuses to start where it cannot write its log files, so then it is told to keep none."""
    ros_home = os.environ.get("ROS_HOME") or "~/.ros"
    try:
        folder = Path(os.environ.get("ROS_LOG_DIR") or f"{ros_home}/log").expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\n")
    except (OSError, RuntimeError):
        return ["--ros-args", "--disable-external-lib-logs"]
    return []


def start(
    process: Process,
    namespace: str,
    environment: Mapping[str, str],
    ros_arguments: Sequence[str] = (),
) -> subprocess.Popen | None:
    """Return None for a program of another package that is not installed."""
    if process.package == PACKAGE:
        program = [sys.executable, "-m", f"{PACKAGE}.nodes", process.executable]
    else:
        prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
        places = [Path(prefix, "lib", process.package, process.executable) for prefix in prefixes]
        program = [str(place) for place in places if place.is_file()][:1]
        if not program:
            return None
    # Of two remappings the first counts, and of two parameters the last: ours, in both cases.
    options = ["--ros-args"]
    if process.executable != STAGE_GROUP:  # This would rename each of its nodes.
        options += ["-r", f"__node:={process.name}"]
    if namespace.strip("/"):
        options += ["-r", f"__ns:=/{namespace.strip('/')}"]
    options += [*ros_arguments, *log_arguments(), "--ros-args"]
    for key, value in process.parameters.items():
        options += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
    # `make` links the messages' libraries into its virtual environment.
    libraries = [*filter(None, [os.environ.get("LD_LIBRARY_PATH")]), str(Path(sys.prefix, "lib"))]
    if Path(libraries[-1], f"lib{PACKAGE}__rosidl_generator_c.so").exists():
        environment = {**environment, "LD_LIBRARY_PATH": os.pathsep.join(libraries)}
    return subprocess.Popen(
        [*program, *process.arguments, *options],
        env={**os.environ, **environment},
        preexec_fn=partial(end_with, os.getpid()),
    )


def stop(children: Sequence[subprocess.Popen]) -> None:
    for child in children:
        child.terminate()
    deadline_s = time.monotonic() + STOP_PATIENCE_S
    for child in children:
        try:
            child.wait(deadline_s - time.monotonic())
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
