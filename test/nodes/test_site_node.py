from itertools import count

import numpy as np

from polar_vehicle_detection.nodes.launch.plan import Options
from polar_vehicle_detection.nodes.launch.processes import plan_processes
from polar_vehicle_detection.stamped import Track, Tracks

RIG = """\
cameras: {lwir: {kind: thermal}}
site: {lines: {"the gate, 1.": {px: [[300, 0], [300, 400]]}}}
"""


def test_the_site_node_turns_anyones_tracks_into_events(peer, tmp_path):
    from polar_vehicle_detection.msg import EventArray, TrackArray

    from polar_vehicle_detection.nodes.conversions import READERS, to_message

    (tmp_path / "rig.yaml").write_text(RIG)
    peer.start(plan_processes(Options(tmp_path / "rig.yaml", only="site")))
    tracks = peer.node.create_publisher(TrackArray, "tracks", 10)
    messages, frames = peer.collect(EventArray, "events"), count(1)

    def drive():
        frame = next(frames)
        x = 20.0 * (frame % 30)
        car = Track(1 + frame // 30, np.array([x - 25, 170, x + 35, 200]), 0.9, np.eye(4)[0], 0.0)
        tracks.publish(to_message(Tracks(frame * 10**8, (car,), True), "base_footprint"))

    peer.until(lambda: any(message.events for message in messages), drive)
    message = next(message for message in messages if message.events)
    (event,) = READERS["polar_vehicle_detection/msg/EventArray"](message, "events").events
    assert (event.event, event.place, event.direction) == ("crossed", "the gate, 1.", "rightward")
    assert (event.stamp_ns // 10**8 % 30, event.type, event.speed_mps) == (15, "car", None)
    assert not message.blind
