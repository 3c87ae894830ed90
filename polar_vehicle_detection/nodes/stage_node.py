"""The node that runs one stage, or all of them in one process."""

import threading
from functools import partial

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.nodes.diagnostics import Health, report_regularly, stage_verdict
from polar_vehicle_detection.nodes.launch.plan import ALL_STAGES
from polar_vehicle_detection.nodes.parameters import declare_settings, follow_changes
from polar_vehicle_detection.nodes.rig_node import RigNode, Writer
from polar_vehicle_detection.nodes.track_ids import KeptIds
from polar_vehicle_detection.pipeline.graph import stages
from polar_vehicle_detection.pipeline.live import LiveScheduler
from polar_vehicle_detection.pipeline.stages.tracker import TrackerStage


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
        mine = [stage for stage in stages(self.rig) if stage.name in prefixes]
        for stage in mine:
            if isinstance(stage, TrackerStage):
                stage.ids = KeptIds(self.get_namespace())
        self._writers: dict[str, Writer] = {}
        self._scheduler = scheduler = LiveScheduler(
            self.rig,
            mine,
            lambda topic, item: self._writers[topic].write(item),
            lambda topic: self._writers[topic].is_read,
            limit_rates=not self.lockstep,
        )
        health = []
        for state in scheduler.states:
            follow_changes(self, state, prefixes[state.stage.name])
            verdict = partial(stage_verdict, self, scheduler, state)
            health.append(Health(self, state.stage.name, verdict))
            state.on_done = health[-1].count
        outputs = {topic: frame for stage in mine for topic, frame in stage.outputs.items()}
        # Companions first, so that what arrives together is there when the lead is.
        read = [topic for stage in mine for topic in stage.companions]
        for topic in dict.fromkeys(read + [stage.lead for stage in mine]):
            if topic not in outputs:
                self.read(topic, scheduler.push)
        # Publishers last: the replay node takes them as the sign that this node is ready.
        self._writers |= {topic: self.writer(topic, frame) for topic, frame in outputs.items()}
        report_regularly(self, health, scheduler.report_blindness)

    def close(self) -> None:
        self._scheduler.stop()
