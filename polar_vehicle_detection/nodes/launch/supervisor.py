"""Start a rig's nodes without `ros2 launch`, and stop them together."""

import importlib.util
import json
import logging
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.nodes.launch.processes import Process
from polar_vehicle_detection.nodes.launch.transport import transport_environment
from polar_vehicle_detection.resources import PACKAGE

logger = logging.getLogger(__name__)

POLL_S = 0.1
STOP_PATIENCE_S = 15.0
FATAL_SIGNALS = set(signal.Signals) - {signal.SIGINT, signal.SIGTERM}


def why_no_ros() -> str:
    """Return what keeps the nodes from running here; empty if nothing does."""
    if importlib.util.find_spec("rclpy") is None:
        return "ROS 2 is not installed or not sourced"
    if importlib.util.find_spec(f"{PACKAGE}.msg") is None:
        return "the package's messages are not built: run `colcon build`, and source the workspace"
    return ""


def start(
    process: Process, namespace: str, environment: Mapping[str, str]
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
    options = ["-r", f"__node:={process.name}"]
    if namespace.strip("/"):
        options += ["-r", f"__ns:=/{namespace.strip('/')}"]
    for key, value in process.parameters.items():
        options += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
    # `make` links the messages' libraries into its virtual environment.
    libraries = [*filter(None, [os.environ.get("LD_LIBRARY_PATH")]), str(Path(sys.prefix, "lib"))]
    if Path(libraries[-1], f"lib{PACKAGE}__rosidl_generator_c.so").exists():
        environment = {**environment, "LD_LIBRARY_PATH": os.pathsep.join(libraries)}
    return subprocess.Popen(
        [*program, *process.arguments, "--ros-args", *options],
        env={**os.environ, **transport_environment(), **environment},
    )


def stop(children: Sequence[subprocess.Popen]) -> None:
    for child in children:
        child.send_signal(signal.SIGINT)
    for child in children:
        try:
            child.wait(STOP_PATIENCE_S)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


class Supervisor:
    """A context manager for a rig's running nodes."""

    def __init__(
        self, processes: Sequence[Process], namespace: str, environment: Mapping[str, str]
    ) -> None:
        if reason := why_no_ros():
            raise InputError(f"{reason}. `pvd run` needs no ROS")
        if not re.fullmatch(r"/?([A-Za-z_]\w*(/|$))*", namespace, re.ASCII):
            raise InputError(f"{namespace!r} is not a valid ROS namespace")
        self._processes, self._namespace, self._environment = processes, namespace, environment
        self.children: dict[str, subprocess.Popen] = {}

    def __enter__(self) -> "Supervisor":
        for process in self._processes:
            self._start(process)
        return self

    def __exit__(self, *_: object) -> None:
        stop(list(self.children.values()))

    def tend(self) -> bool:
        """Restart any stage that crashed or was killed. Return False once a node has ended."""
        for process in self._processes:
            child = self.children.get(process.name)
            if child is None or child.poll() is None:
                continue
            # A node that ends by itself has finished, or is set up wrongly and would fail again.
            if not (process.restarts and -child.returncode in FATAL_SIGNALS):
                return False
            logger.warning("the %s node died, and is started again", process.name)
            self._start(process)
        return True

    def _start(self, process: Process) -> None:
        if child := start(process, self._namespace, self._environment):
            self.children[process.name] = child
        else:
            logger.warning("%s is not installed, so %s is left out", process.package, process.name)


def supervise(
    processes: Sequence[Process], namespace: str = "", environment: Mapping[str, str] | None = None
) -> None:
    """Run until the replay ends, a node fails, or the user interrupts."""
    with Supervisor(processes, namespace, environment or {}) as supervisor:
        while supervisor.tend():
            time.sleep(POLL_S)
    if failed := [name for name, child in supervisor.children.items() if child.returncode]:
        raise InputError(f"the {failed[0]} node failed")
