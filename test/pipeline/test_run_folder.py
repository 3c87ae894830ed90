import json
import tracemalloc

import numpy as np

from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.runs.folder import RunFolder
from polar_vehicle_detection.runs.frame_index import FrameIndex
from polar_vehicle_detection.stamped import Track, Tracks


def test_a_long_run_keeps_its_places_on_earth_out_of_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("polar_vehicle_detection.runs.folder.BAG_TOPICS", ())
    monkeypatch.setattr("polar_vehicle_detection.runs.frame_index.REMEMBERED_FRAMES", 10)
    rig = Rig(cameras={"lwir": {"kind": "thermal"}})
    with RunFolder(tmp_path, rig, FrameIndex(), "title") as folder:
        for frame in range(1000):
            if frame == 100:
                tracemalloc.start()
            state = (np.ones(3), np.ones(3), np.eye(6), np.ones(3), 0.0, 1.0, (55.0, frame, 0.0))
            track = Track(frame // 100, np.arange(4.0), 0.9, np.full(4, 0.25), 0.0, *state)
            folder.write("tracks", Tracks(frame * 10**8, (track,), True))
        grown_bytes = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert grown_bytes < 100 * 900
    features = json.loads((tmp_path / "tracks.geojson").read_text())["features"]
    longitudes = [place[0] for one in features for place in one["geometry"]["coordinates"]]
    assert (len(features), longitudes) == (10, list(range(1000)))
