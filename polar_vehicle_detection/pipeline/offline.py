"""The whole graph with no ROS: every frame, in order, the same result each time."""

from collections.abc import Collection, Iterable, Iterator

from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.graph import stages
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.scheduler import Scheduler
from polar_vehicle_detection.pipeline.topics import Message


def run_offline(
    rig: Rig, items: Iterable[Message], wanted: Collection[str] = (topics.TRACKS,)
) -> Iterator[Message]:
    """Feed (topic, item) pairs through the rig's graph, and yield those of the `wanted` topics."""
    results: list[Message] = []
    scheduler = Scheduler(rig, stages(rig), lambda *one: results.append(one), wanted.__contains__)
    for topic, item in items:
        if scheduler.is_restart(topic, item):
            scheduler.run_ready(give_up=True)
        if (admitted := scheduler.push(topic, item)) is not None and topic in wanted:
            yield topic, admitted
        scheduler.run_ready()
        yield from results
        results.clear()
    scheduler.run_ready(give_up=True)
    yield from results
