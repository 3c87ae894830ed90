from itertools import islice

from polar_vehicle_detection import run
from polar_vehicle_detection.pipeline.rig import Rig


def test_the_bus_stops_once(data):
    site = {
        "lines": {"kerb": {"px": [[200, 0], [200, 480]]}},
        "zones": {"stop": {"px": [[100, 330], [560, 330], [560, 480], [100, 480]]}},
    }
    rig = Rig(cameras={"lwir": {"kind": "thermal"}}, site=site)
    results = islice(run(data / "thermal-clips/bus-stops.mp4", rig), 470)
    events = [event for result in results for event in result.events]
    assert sorted(event.event for event in events) == ["crossed", "entered", "left", "stopped"]
    assert len({event.id for event in events}) == 1
