"""The node that plays a folder, a video or a bag as the rig's cameras."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from tqdm import tqdm

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Calibration, Camera
from polar_vehicle_detection.nodes.diagnostics import Health, Verdict, report_regularly
from polar_vehicle_detection.nodes.launch.plan import RECORDER, split_sources
from polar_vehicle_detection.nodes.rig_node import RigNode, Writer
from polar_vehicle_detection.nodes.robot_feed import has_tf
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.graph import cue_cameras, stages
from polar_vehicle_detection.pipeline.pairing import CLOCK_FAULT_NS
from polar_vehicle_detection.pipeline.recording import Recording
from polar_vehicle_detection.pipeline.rig.cameras import camera_for_frame, load_camera
from polar_vehicle_detection.stamped import NS_PER_S, Frame, Transforms

logger = logging.getLogger(__name__)

POLL_S = 0.002
START_PATIENCE_S, DISCOVERY_PATIENCE_S = 120.0, 20.0
# Time for nodes that have appeared to find one another, and for the last results to arrive.
SETTLE_S = 1.0


class ReplayNode(RigNode):
    def __init__(self, name: str, finished: threading.Event) -> None:
        super().__init__(name, finished)
        sources = self.fixed_parameter("input", "", "A bag, or CAMERA=PATH for each camera.")
        self._rate = self.fixed_parameter("rate", 1.0, "Speed, as a multiple of real time.")
        self._loop = self.fixed_parameter("loop", False, "Play it again and again.")
        self._wait_for_graph = self.fixed_parameter(
            "wait_for_graph", False, "Start when all of the rig's stages are ready."
        )
        self._wait_for_recorder = self.fixed_parameter(
            "wait_for_recorder", False, "Also wait until something reads the overlay."
        )
        with_clock = self.fixed_parameter("clock", True, "Publish /clock.")
        if not (isinstance(self._rate, int | float) and self._rate > 0):
            raise InputError(f"`rate` should be a number above 0, not {self._rate}")
        self._recording = Recording(split_sources(sources), self.rig)
        self._lenses: dict[str, tuple[str, Camera]] = {
            topics.raw(camera): (camera, load_camera(settings))
            for camera, settings in self.rig.cameras.items()
            if topics.camera_info(camera) not in self._recording.topics
        }
        self._writers: dict[str, Writer] = {
            topic: self.writer(topic)
            for topic in self.inputs
            if topic in self._recording.topics or topic.kind is Calibration
            if has_tf() or topic.kind is not Transforms
        }
        if set(self._recording.topics) - self._writers.keys():
            logger.warning("tf2_msgs is not installed, so the bag's TF is not played")
        self._has_begun = False
        self._clock_publisher = self.create_publisher(Clock, "/clock", 10) if with_clock else None
        self._follow_answers()
        self._nodes_seen: dict[str, int] = {}  # by each part of the rig
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)
        self._health = Health(self, name, self._verdict)
        self._waiting, self._unreadable, self._fell_behind = "", 0, False
        report_regularly(self, [self._health])
        self.work_beside(self._play)

    def _verdict(self) -> Verdict:
        fell_behind, self._fell_behind = self._fell_behind and not self.lockstep, False
        warnings = [self._waiting]
        if fell_behind:
            warnings.append("it cannot read the frames as fast as `rate` asks")
        return Verdict(warnings=warnings, dropped=self._unreadable)

    def _follow_answers(self) -> None:
        """A frame is done when the last stages to read its camera answer with its stamp."""
        self._last_stages: dict[str, list[topics.Topic]] = {
            topics.raw(self.rig.primary): [topics.MARKERS]
        }
        for cue, camera in cue_cameras(self.rig).items():
            if camera != self.rig.primary:
                self._last_stages.setdefault(topics.raw(camera), []).append(topics.hypotheses(cue))
        self._asked_ns: dict[str, int] = {}
        self._answered_ns: dict[str, int] = {}
        if self.lockstep:
            for answers in self._last_stages.values():
                for topic in answers:
                    self.read(topic, lambda t, item: self._answered_ns.update({t: item.stamp_ns}))

    def _play(self) -> None:
        if self._wait_for_graph or self.lockstep:
            self._await_graph()
        self.finished.wait(SETTLE_S)
        while self._play_once() and self._loop:
            pass
        self.finished.wait(SETTLE_S)

    def _await_graph(self) -> None:
        outputs = [topic for stage in stages(self.rig) for topic in stage.outputs]

        def missing() -> list[str]:
            resolve = self.resolve_topic_name
            absent = [f"publishes {t}" for t in outputs if not self.count_publishers(resolve(t))]
            if self._wait_for_recorder and not self.count_subscribers(resolve(topics.OVERLAY)):
                absent.append(f"reads {topics.OVERLAY}")
            self._waiting = f"waiting until a node {absent[0]}" if absent else ""
            return absent

        if not self._wait(lambda: not missing(), START_PATIENCE_S, poll_s=0.1):
            raise InputError(f"no node {missing()[0]}; is the rig's graph running?")
        self._waiting = "waiting until the nodes have found one another"
        self._wait(self._all_have_met, DISCOVERY_PATIENCE_S, poll_s=0.1)
        self._waiting = ""

    def _all_have_met(self) -> bool:
        """Discovery goes pair by pair, and a frame sent before it ends would be lost to some."""
        parts = [stage.name for stage in stages(self.rig)]
        if self._wait_for_recorder:
            parts.append(RECORDER)
        return min(self._nodes_seen.get(part, 0) for part in parts) >= self.nodes_seen()

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        for status in report.status:
            node, _, part = status.name.partition(": ")
            seen = {each.key: each.value for each in status.values}.get("nodes_seen", "")
            if node.rpartition("/")[0] == self.get_namespace().rstrip("/") and seen.isdigit():
                self._nodes_seen[part] = int(seen)

    def _play_once(self) -> bool:
        """Return whether the recording was played to its end."""
        primary = topics.raw(self.rig.primary)
        now_ns, due_s, interval_s = None, time.monotonic(), 0.0
        with tqdm(total=self._recording.frame_count, unit="frame", disable=None) as progress:
            for topic, item in self._recording:
                time_ns = self._recording.time_ns(topic, item)
                if now_ns is None and topic == primary:
                    if not self._has_begun:  # so that TF and odometry are there before this frame
                        self.finished.wait(SETTLE_S)
                    now_ns, due_s, self._has_begun = time_ns, time.monotonic(), True
                # The primary camera keeps the time; a topic on another clock does not upset it.
                if (
                    now_ns is not None
                    and not isinstance(item, Transforms)
                    and (topic == primary or 0 <= time_ns - now_ns < CLOCK_FAULT_NS)
                ):
                    step_s = max(time_ns - now_ns, 0) / NS_PER_S / self._rate
                    now_ns, interval_s = time_ns, step_s or interval_s
                    # After a delay, go on from the present: a burst would only be dropped.
                    self._fell_behind |= 0 < step_s < time.monotonic() - due_s - step_s
                    due_s = max(due_s + step_s, time.monotonic() - step_s / 2)
                    self.finished.wait(due_s - time.monotonic())
                    if self._clock_publisher and now_ns >= 0:
                        self._clock_publisher.publish(
                            Clock(clock=Time(nanoseconds=now_ns).to_msg())
                        )
                self._await_answers(topic)
                if self.finished.is_set():
                    return False
                self._publish(topic, item, time_ns)
                if topic == primary:
                    progress.update()
                    # The stamps are the recording's, so its latency is how late it plays a frame.
                    self._health.count(round(due_s * NS_PER_S), time.monotonic_ns())
        self._await_answers(primary)
        return not self.finished.wait(interval_s)

    def _publish(self, topic: str, item: Any, time_ns: int) -> None:
        if isinstance(item, Frame):
            if not item.pixels.size:
                self._unreadable += 1
                return
            if topic in self._lenses:
                self._publish_lens(*self._lenses[topic], item)
            self._asked_ns[topic] = time_ns
        if topic in self._writers:
            self._writers[topic].write(item, topics.frame_of(self.rig, topic))

    def _publish_lens(self, camera: str, from_files: Camera, frame: Frame) -> None:
        settings = self.rig.cameras[camera]
        lens = from_files.intrinsics
        if lens is None or lens.size is None:
            size = (frame.size[0], frame.size[1] - sum(settings.rows_left_to_cut))
            lens = camera_for_frame(settings, from_files, None, size).intrinsics
        frame_id = frame.frame_id or self.rig.optical_frame(camera)
        self._writers[topics.camera_info(camera)].write(Calibration(frame.stamp_ns, lens), frame_id)

    def _await_answers(self, topic: str) -> None:
        if self.lockstep and topic in self._asked_ns:
            asked_ns, answers = self._asked_ns.pop(topic), self._last_stages.get(topic, [])

            def answered() -> bool:
                return all(self._answered_ns.get(answer) == asked_ns for answer in answers)

            if not self._wait(answered, 2 * self.rig.silence_s):
                logger.warning(
                    "the frame of %s at %.3f s got no answer", topic, asked_ns / NS_PER_S
                )

    def _wait(
        self, condition: Callable[[], bool], patience_s: float, poll_s: float = POLL_S
    ) -> bool:
        """Return False if patience ran out."""
        deadline_s = time.monotonic() + patience_s
        while not condition() and not self.finished.wait(poll_s):
            if time.monotonic() > deadline_s:
                return False
        return True
