"""Run a rig's processes, for `pvd live` and the launch files alike.

| A process ends | What follows |
|---|---|
| Any, on its first start, as it is set up wrongly | All stop, with an error. |
| A stage or a driver, for any other reason | It is started again. |
| The replay | The recorder finishes its files, and all stop, unless rviz is open. |
| The recorder or rviz | The rest go on. A lost recording is an error at the end. |
"""

import importlib.util
import logging
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.nodes.launch.children import (
    ID_FILE_VARIABLE,
    REPLAY_ENDED,
    SET_UP_WRONGLY,
    start,
    stop,
)
from polar_vehicle_detection.nodes.launch.plan import RECORDER, REPLAY, RVIZ, Process
from polar_vehicle_detection.nodes.launch.transport import free_dead_segments, transport_environment
from polar_vehicle_detection.resources import PACKAGE
from polar_vehicle_detection.runs.interrupts import deferred_interrupt
from polar_vehicle_detection.runs.locks import runtime_folder

logger = logging.getLogger(__name__)

POLL_S = 0.1
# The least time between two starts of one process, so that a crash at once cannot take the CPU.
RESTART_INTERVAL_S = 1.0


def why_no_ros() -> str:
    """Return what keeps the nodes from running here; empty if nothing does."""
    if importlib.util.find_spec("rclpy") is None:
        return "ROS 2 is not installed or not sourced"
    if importlib.util.find_spec(f"{PACKAGE}.msg") is None:
        return "the package's messages are not built: run `colcon build`, and source the workspace"
    return ""


class Supervisor:
    """A context manager for a rig's running nodes.

    Track ids start at 1 only in a `new_run`. Nodes that join those of another host are none.
    """

    def __init__(
        self,
        processes: Sequence[Process],
        namespace: str = "",
        environment: Mapping[str, str] | None = None,
        ros_arguments: Sequence[str] = (),
        new_run: bool = True,
    ) -> None:
        if not re.fullmatch(r"/?([A-Za-z_]\w*(/|$))*", namespace, re.ASCII):
            raise InputError(f"{namespace!r} is not a valid ROS namespace")
        self._processes = {process.name: process for process in processes}
        self._namespace, self._ros_arguments, self._new_run = namespace, ros_arguments, new_run
        self._environment = {**os.environ, **(environment or {})}
        self._environment |= transport_environment(len(processes), self._environment)
        self._started_s: dict[str, float] = {}
        self._restarted: set[str] = set()
        self._has_replayed = False
        self.children: dict[str, subprocess.Popen] = {}
        self.failure = ""

    def __enter__(self) -> "Supervisor":
        with ExitStack() as held:
            if self._new_run:
                ids = held.enter_context(tempfile.NamedTemporaryFile(dir=runtime_folder()))
                self._environment[ID_FILE_VARIABLE] = ids.name
            held.callback(self._stop)
            for process in self._processes.values():
                self._start(process)
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def run(self) -> None:
        """Run until the replay ends, a node is set up wrongly, or the user interrupts."""
        try:
            with self:
                while self.tend():
                    time.sleep(POLL_S)
        finally:
            if self.failure:
                raise InputError(self.failure)

    def tend(self) -> bool:
        """Deal with the processes that have ended. Return False once the run is over."""
        for name, child in list(self.children.items()):
            process, code = self._processes[name], child.poll()
            if code is None:
                continue
            is_wrong = code == SET_UP_WRONGLY and process.package == PACKAGE
            if name == REPLAY and code == 0:
                self._has_replayed = True
                if RECORDER in self.children:
                    self.children[RECORDER].send_signal(REPLAY_ENDED)
                    self.children[RECORDER].terminate()
            elif name == REPLAY or (is_wrong and name not in self._restarted):
                self.failure = self.failure or f"the {name} node failed"
                return False
            elif process.restarts:
                self._restart(process)
                continue
            elif name == RECORDER and not self._has_replayed:
                logger.error("the recorder has ended, so nothing more is saved; tracking goes on")
                self._note_lost_recording()
            elif name == RECORDER and code:
                self._note_lost_recording()
            del self.children[name]
        return bool(self.children) and (not self._has_replayed or RVIZ in self.children)

    def _start(self, process: Process) -> None:
        self._started_s[process.name] = time.monotonic()
        if child := start(process, self._namespace, self._environment, self._ros_arguments):
            self.children[process.name] = child
        else:
            logger.warning("%s is not installed, so %s is left out", process.package, process.name)

    def _restart(self, process: Process) -> None:
        if time.monotonic() - self._started_s[process.name] >= RESTART_INTERVAL_S:
            logger.warning("the %s node died, and is started again", process.name)
            free_dead_segments()
            self._restarted.add(process.name)
            self._start(process)

    def _stop(self) -> None:
        # Ctrl-C under `ros2 launch` can arrive twice, and the recorder must still be waited for.
        with suppress(KeyboardInterrupt), deferred_interrupt():
            stop(list(self.children.values()))
        # SIGINT and SIGTERM kill only a recorder that is still starting, and has saved nothing.
        recorder = self.children.get(RECORDER)
        if recorder and recorder.returncode not in (0, -signal.SIGINT, -signal.SIGTERM):
            self._note_lost_recording()

    def _note_lost_recording(self) -> None:
        out = self._processes[RECORDER].parameters["out"]
        self.failure = (
            self.failure or f"the recorder stopped early, so the results in {out} are partial"
        )
