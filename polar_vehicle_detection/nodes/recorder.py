"""The node that saves a live run as the same files as `pvd run`."""

import logging
import signal
import sys
import threading
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.outputs import claim_output
from polar_vehicle_detection.nodes.diagnostics import Health, Verdict, report_regularly
from polar_vehicle_detection.nodes.launch.children import CRASHED, REPLAY_ENDED
from polar_vehicle_detection.nodes.rig_node import RigNode
from polar_vehicle_detection.nodes.robot_feed import RobotFeed
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.robot import Robot
from polar_vehicle_detection.runs.folder import INTERRUPTED, RunFolder, recorded_topics
from polar_vehicle_detection.runs.frame_index import FrameIndex
from polar_vehicle_detection.stamped import NS_PER_S

logger = logging.getLogger(__name__)

QUEUE_DEPTH = 50
MAX_HELD_RESULTS = 100


class RecorderNode(RigNode):
    def __init__(self, name: str, finished: threading.Event) -> None:
        super().__init__(name, finished)
        out = self.fixed_parameter("out", "", "The folder for the results.")
        overwrite = self.fixed_parameter("overwrite", False, "Replace an earlier result.")
        title = self.fixed_parameter("title", "a live run", "What the report calls the run.")
        is_replay = self.fixed_parameter("replay", False, "Stopped early, the results are partial.")
        if not out:
            raise InputError("give the folder for the results, with `-p out:=FOLDER`")
        self._index = FrameIndex()
        self._offset_ns = round(self.rig.cameras[self.rig.primary].time_offset_s * NS_PER_S)
        self._folder = RunFolder(claim_output(Path(out), overwrite), self.rig, self._index, title)
        self._folder.summary.partial = INTERRUPTED if is_replay else ""
        signal.signal(REPLAY_ENDED, self._on_replay_ended)
        self._files: ExitStack | None = None
        self._fault = ""
        self._held: deque[tuple[str, Any]] = deque()
        self._newest_frame_ns = 0
        self._answered, self._unanswered = -1, 0
        self._health = Health(self, name, self._verdict)
        report_regularly(self, [self._health])
        self._robot = Robot(self.rig, quiet=True)
        RobotFeed(self, self._robot, self._robot.admit, [topics.raw(self.rig.primary)])
        self.read(topics.raw(self.rig.primary), self._on_frame, QUEUE_DEPTH)
        for topic in recorded_topics(self.rig):
            if topic != topics.MARKERS:
                self.read(topic, self._on_result, QUEUE_DEPTH)

    def close(self) -> None:
        while self._held:
            self._write(*self._held.popleft())
        try:
            if self._files:
                self._files.close()
        except Exception as error:
            self._stop_recording(error)
        if self._fault:
            sys.exit(CRASHED)

    def _on_replay_ended(self, *_: object) -> None:
        if not self._fault:
            self._folder.summary.partial = ""

    def _on_frame(self, topic: str, frame: Any) -> None:
        self._robot.admit(topic, frame)
        if self._fault:
            return
        self._newest_frame_ns = self._index.add(frame.stamp_ns + self._offset_ns).stamp_ns
        self._write_due()

    def _on_result(self, topic: str, item: Any) -> None:
        # Results that only report silence are of no frame.
        if (
            topic in (topics.TRACKS, topics.EVENTS)
            and item.blind
            and item.stamp_ns not in self._index
        ):
            return
        self._held.append((topic, item))
        self._write_due()

    def _write_due(self) -> None:
        """Each topic has its own queue, so when these fill, a result can overtake its frame."""
        while self._held:
            stamp_ns = self._held[0][1].stamp_ns
            is_early = stamp_ns not in self._index and stamp_ns > self._newest_frame_ns
            if is_early and len(self._held) <= MAX_HELD_RESULTS:
                return
            self._write(*self._held.popleft())

    def _write(self, topic: str, item: Any) -> None:
        if not self._fault:
            try:
                self._save(topic, item)
            except Exception as error:  # Each writer's library has its own error for a full disk.
                self._stop_recording(error)

    def _stop_recording(self, error: Exception) -> None:
        """The node stays, so that the diagnostics go on saying why nothing is saved."""
        self._fault = f"recording has stopped: {error}"
        logger.error("%s; tracking goes on", self._fault)
        self._folder.summary.partial = self._fault
        with suppress(Exception):
            if self._files:
                self._files.close()

    def _save(self, topic: str, item: Any) -> None:
        # Until a frame is answered, an earlier result stays as it is.
        if self._files is None:
            self._files = ExitStack()
            self._files.enter_context(self._folder)
        if self._robot.rig is not self.rig:
            self.rig = self._robot.rig
            self._folder.write(topics.RIG, self.rig)
        self._folder.write(topic, item)
        if topic == topics.TRACKS:
            number = self._index.find(item.stamp_ns).number
            self._unanswered += max(number - self._answered - 1, 0)
            self._answered = number
            self._health.count(item.stamp_ns)

    def _verdict(self) -> Verdict:
        newly = self._health.newly_dropped(self._unanswered)
        warnings = [f"{newly} frames got no tracks, and are saved as blind"] if newly else []
        return Verdict(
            [self._fault or self._health.silence(topics.TRACKS)], warnings, self._unanswered
        )
