"""The whole graph with no ROS: every frame, in order, the same result each time."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.graph import stages
from polar_vehicle_detection.pipeline.intake import Intake
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.runner import Runner

Message = tuple[str, Any]


def run_offline(
    rig: Rig, items: Iterable[Message], wanted: Collection[str] = (topics.TRACKS,)
) -> Iterator[Message]:
    """Feed (topic, item) pairs through the rig's graph, and yield those of the `wanted` topics."""
    graph = _Graph(rig, wanted)
    for topic, item in items:
        if graph.is_restart(topic, item):
            yield from graph.drain(give_up=True)
        graph.deliver(topic, item)
        yield from graph.drain(give_up=False)
    yield from graph.drain(give_up=True)


class _Graph:
    def __init__(self, rig: Rig, wanted: Collection[str]) -> None:
        self._runners = [Runner(stage, rig, offline=True) for stage in stages(rig)]
        self._intake, self._wanted = Intake(rig), wanted

    def is_restart(self, topic: str, item: Any) -> bool:
        return any(r.reads(topic) and r.pairing.is_restart(topic, item) for r in self._runners)

    def deliver(self, topic: str, item: Any) -> None:
        if (item := self._intake.admit(topic, item)) is not None:
            for runner in self._runners:
                if runner.reads(topic):
                    runner.pairing.push(topic, item)

    def drain(self, give_up: bool) -> Iterator[Message]:
        """Run the last stage that is ready, so that each frame is finished before the next."""
        attempts = [(runner, False) for runner in reversed(self._runners)]
        attempts += [(runner, True) for runner in self._runners if give_up]
        while True:
            for runner, impatient in attempts:
                if pair := runner.pairing.take(give_up=impatient):
                    break
            else:
                return
            try:
                outputs = runner.process(pair, self._is_read)
            except InputError as error:
                # A stage that has never worked is set up wrongly; later, one frame is bad.
                if not runner.processed:
                    raise
                runner.warn_once(str(error), f"{error}; such frames are skipped")
                continue
            for subject, fault in runner.clock_faults().items():
                runner.warn_once(subject, fault)
            for topic, item in outputs.items():
                self.deliver(topic, item)
                if topic in self._wanted:
                    yield topic, item

    def _is_read(self, topic: str) -> bool:
        return topic in self._wanted or any(runner.reads(topic) for runner in self._runners)
