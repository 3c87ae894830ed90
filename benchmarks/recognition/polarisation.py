"""What polarisation adds to the whole system, on the simulator's ambient and crossover clips.

python -m benchmarks.recognition.polarisation [test|tune]
"""

import sys
from unittest.mock import patch

import numpy as np
from tabulate import tabulate
from tqdm import tqdm

from benchmarks.recognition.data import false_boxes, table_of, zeroed
from polar_vehicle_detection.evaluation.average_precision import precision_recall
from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.offline import run_offline
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.polarimetry.stage import StokesStage
from polar_vehicle_detection.simulation.simulator import LWIR, ODOMETRY, Simulator
from polar_vehicle_detection.simulation.stills import MAX_OCCLUDED_SHARE
from polar_vehicle_detection.simulation.suites import suite
from polar_vehicle_detection.simulation.truth import Truth

FALSE_BOXES_PER_FRAME = (0.1, 0.3, 1.0)


def clips(split):
    """Yield each clip's rig, its (topic, item) pairs, and its truth."""
    scenes = [
        s for s in suite(split).values() if s.condition == "crossover" or s.ambient_share == 1
    ]
    for scene in tqdm(scenes, unit="clip", disable=None):
        simulator, items, truths = Simulator(scene), [], []
        for name, item in simulator.items():
            if isinstance(item, Truth):
                truths.append(item.vehicles)
            elif name == ODOMETRY:
                items.append((topics.ODOMETRY, item))
            else:
                lens = Calibration(item.stamp_ns, simulator.cameras[name].intrinsics)
                items += [(topics.camera_info(name), lens), (topics.raw(name), item)]
        cameras = {
            name: {"kind": "visible", "mount": camera.mount}
            for name, camera in simulator.cameras.items()
        }
        cameras[LWIR] |= {"kind": "polarimeter", "layout": scene.layout}
        vehicles = [vehicle for truth in truths for vehicle in truth]
        truth = BoxTable.of(
            np.repeat(np.arange(len(truths)), [len(truth) for truth in truths]),
            [vehicle.box for vehicle in vehicles],
            ignored=[vehicle.occluded_share > MAX_OCCLUDED_SHARE for vehicle in vehicles],
        )
        yield {"platform": scene.platform, "cameras": cameras}, items, truth


def run(rig, items):
    """Return each frame's (boxes, scores), of the detections and of the tracks."""
    found = {topics.DETECTIONS: [], topics.TRACKS: []}
    for topic, item in run_offline(Rig(**rig), items, found):
        if topic == topics.DETECTIONS:
            found[topic].append((item.boxes, item.scores))
        else:
            found[topic].append(([track.box for track in item.tracks], [1] * len(item.tracks)))
    return found


def run_zeroed(rig, items):
    process = StokesStage.process
    with patch.object(StokesStage, "process", lambda *arguments: zeroed(process(*arguments))):
        return run(rig, items)


def figures(runs):
    frames = sum(len(found[topics.DETECTIONS]) for _, found in runs)
    boxes, tracks = (
        precision_recall([(truth, table_of(found[topic])) for truth, found in runs])
        for topic in (topics.DETECTIONS, topics.TRACKS)
    )
    missed = [
        1 - boxes.recall[false_boxes(boxes) <= rate * frames].max(initial=0)
        for rate in FALSE_BOXES_PER_FRAME
    ]
    of_tracks = 1 - tracks.recall[-1], false_boxes(tracks)[-1] / frames
    return [frames, boxes.true_boxes, boxes.average_precision, *missed, *of_tracks]


def main(split="test"):
    runs = {"with Q and U": [], "Q and U zeroed": []}
    for rig, items, truth in clips(split):
        runs["with Q and U"].append((truth, run(rig, items)))
        runs["Q and U zeroed"].append((truth, run_zeroed(rig, items)))
    rates = [f"Missed at {rate}" for rate in FALSE_BOXES_PER_FRAME]
    headers = ["System", "Frames", "Vehicles", "AP50", *rates, "Tracks: missed", "false a frame"]
    rows = [[name, *figures(each)] for name, each in runs.items()]
    print(tabulate(rows, headers, "github", floatfmt=".3f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
