"""The node that runs one stage, or all of them in one process."""

import threading
from functools import cache, partial
from typing import Any

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.nodes.diagnostics import Health, report_regularly, stage_verdict
from polar_vehicle_detection.nodes.launch.processes import ALL_STAGES
from polar_vehicle_detection.nodes.parameters import declare_settings, follow_changes
from polar_vehicle_detection.nodes.rig_node import RigNode
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.graph import stages
from polar_vehicle_detection.pipeline.intake import Intake
from polar_vehicle_detection.pipeline.live import LiveStage, Worker
from polar_vehicle_detection.pipeline.runner import Runner
from polar_vehicle_detection.stamped import Tracks


class StageNode(RigNode):
    """Stages of one node pass their items by reference. Topics that nobody reads are not made."""

    def __init__(self, name: str, finished: threading.Event) -> None:
        super().__init__(name, finished)
        names = [stage.name for stage in stages(self.rig)]
        if name not in (*names, ALL_STAGES):
            raise InputError(f"this rig has no `{name}` stage, only {', '.join(names)}")
        prefixes = {one: f"{one}." for one in names} if name == ALL_STAGES else {name: ""}
        for section, prefix in prefixes.items():
            declare_settings(self, section, prefix)
        runners = [Runner(stage, self.rig) for stage in stages(self.rig) if stage.name in prefixes]
        for runner in runners:
            follow_changes(self, runner, prefixes[runner.stage.name])

        self._intake = Intake(self.rig)
        shared = cache(Worker)
        self._workers = [Worker() if runner.stage.is_slow else shared() for runner in runners]
        self._stages = [
            LiveStage(r, self.rig.silence_s, self._is_read, self._emit, worker)
            for r, worker in zip(runners, self._workers, strict=True)
        ]
        health = []
        for stage in self._stages:
            verdict = partial(stage_verdict, self, stage, self._intake)
            health.append(Health(self, stage.runner.stage.name, verdict))
            stage.on_done = health[-1].count
        outputs = {topic: frame for r in runners for topic, frame in r.stage.outputs.items()}
        # Companions first, so that what arrives together is there when the lead is.
        read = [topic for r in runners for topic in r.stage.companions]
        for topic in dict.fromkeys(read + [runner.stage.lead for runner in runners]):
            if topic not in outputs:
                self.read(topic, self._deliver)
        # Publishers last: the replay node takes them as the sign that this node is ready.
        self._writers = {topic: self.writer(topic, frame) for topic, frame in outputs.items()}
        report_regularly(self, health, self._tell_blindness)

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()

    def _is_read(self, topic: str) -> bool:
        return any(s.runner.reads(topic) for s in self._stages) or self._writers[topic].is_read

    def _emit(self, topic: str, item: Any) -> None:
        self._deliver(topic, item)
        self._writers[topic].write(item)

    def _deliver(self, topic: str, item: Any) -> None:
        if (item := self._intake.admit(topic, item)) is not None:
            for stage in self._stages:
                if stage.runner.reads(topic):
                    stage.push(topic, item)

    def _tell_blindness(self) -> None:
        for stage in self._stages:
            if topics.TRACKS in stage.runner.stage.outputs and (stage.is_starved or stage.fault):
                # Those who read the tracks must not take silence for an empty road.
                # A stamp just after the last is not dropped as a repeat, nor ahead of any frame.
                stage.last_stamp_ns += 1
                self._emit(topics.TRACKS, Tracks(stage.last_stamp_ns, (), False, blind=True))
