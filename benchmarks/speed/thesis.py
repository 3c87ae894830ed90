"""The last row of `make bench`: the thesis's pipeline from a simulated bag to tracks."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import polanalyser
from filterpy.kalman import KalmanFilter
from rosbags.highlevel import AnyReader
from scipy.optimize import linear_sum_assignment

from benchmarks.speed.common import Line, repeated
from benchmarks.speed.cues import PlainMotion
from polar_vehicle_detection.evaluation.pixels import PixelCounts
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.offline import run_offline
from polar_vehicle_detection.pipeline.recording import Recording
from polar_vehicle_detection.pipeline.rig import load_rig
from polar_vehicle_detection.simulation.recording import write_recording
from polar_vehicle_detection.simulation.simulator import Simulator
from polar_vehicle_detection.simulation.suites import DEMO

# The thesis's cameras, and the same at half the size.
SIZES = (((320, 256), (512, 384)), ((640, 512), (1024, 768)))
RATES = {"rate_hz": 100, "visible_rate_hz": 30, "duration_s": 0.5}


class PlainTracker:
    """Range from a car's height, and a constant-velocity filter on the road for each vehicle."""

    def __init__(self, lens, interval_s):
        self.lens, self.interval_s, self.tracks = lens, interval_s, []

    def update(self, boxes):
        ahead = 1.5 * self.lens.fy / boxes[:, 3]
        aside = (self.lens.cx - boxes[:, 0] - boxes[:, 2] / 2) / self.lens.fx * ahead
        places = np.column_stack([ahead, aside])
        for track in self.tracks:
            track.predict()
            track.missed += 1
        expected = np.reshape([track.x[:2] for track in self.tracks], (-1, 1, 2))
        apart, new = np.linalg.norm(expected - places, axis=2) / ahead, set(range(len(boxes)))
        for row, column in zip(*linear_sum_assignment(apart), strict=True):
            if apart[row, column] < 0.2:
                self.tracks[row].update(places[column])
                self.tracks[row].missed = 0
                new.remove(column)
        self.tracks = [track for track in self.tracks if track.missed < 5]
        for column in new:
            track = KalmanFilter(4, 2)
            track.F[:2, 2:], track.H = self.interval_s * np.eye(2), np.eye(2, 4)
            track.x, track.missed = np.append(places[column], (0, 0)), 0
            self.tracks.append(track)
        return [track.x for track in self.tracks]


def plain(folder, rig, scene, cameras):
    """Return each frame's voted mask. Tracks are made too."""
    lwir, visible = cameras["lwir"], cameras["visible"]
    turn = lwir.base_from_optical[:3, :3].T @ visible.base_from_optical[:3, :3]
    homography = lwir.intrinsics.matrix @ turn @ np.linalg.inv(visible.intrinsics.matrix)
    # polanalyser returns the cell's pixels in the order 3, 1, 0, 2.
    angles = np.radians(np.take(scene.layout, [3, 1, 0, 2]))
    motion, masks = PlainMotion(rig.motion_hypotheses.disc_radius_px), []
    tracker, moving = PlainTracker(lwir.intrinsics, 1 / scene.rate_hz), np.uint8(0)
    with AnyReader([folder / "bag"]) as bag:
        for connection, _, data in bag.messages([c for c in bag.connections if "raw" in c.topic]):
            image = bag.deserialize(data, connection.msgtype)
            if "visible" in connection.topic:
                colour = image.data.reshape(image.height, image.width, 3)
                marks = motion(cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY))
                moving = cv2.warpPerspective(marks, homography, scene.size) >> 7
                continue
            raw = image.data.view(np.uint16).reshape(image.height, image.width)
            stokes = polanalyser.calcLinearStokes(polanalyser.demosaicing(raw), angles)
            votes = moving
            for plane, settings in (
                (stokes[..., 0], rig.thermal_hypotheses),
                (-stokes[..., 1], rig.polar_hypotheses),
            ):
                votes = votes + (plane >= plane.mean() + settings.threshold_sigma * plane.std())
            masks.append((votes >= rig.fusion.votes).view(np.uint8))
            boxes = cv2.connectedComponentsWithStats(masks[-1])[2][1:, :4]
            tracker.update(boxes[boxes[:, 2:].min(axis=1) >= 4])
    return [mask * np.uint8(255) for mask in masks]


def ours(folder, rig):
    items = run_offline(rig, Recording([str(folder / "bag")], rig), (topics.FUSED, topics.TRACKS))
    return [item for topic, item in items if topic == topics.FUSED]


def compare(folder, scene):
    write_recording(scene, folder)
    with (folder / "rig.yaml").open("a") as file:
        file.write("methods: thesis\n")
    rig, cameras = load_rig(folder / "rig.yaml"), Simulator(scene).cameras
    fused, our_s = repeated(lambda: ours(folder, rig))
    masks, peer_s = repeated(lambda: plain(folder, rig, scene, cameras))
    truth = np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1, usecols=(0, 3, 4, 5, 6))
    rates = []
    for maps in [each.full_confidence() for each in fused], masks:
        counts = PixelCounts()
        for frame, confidence in enumerate(maps):
            counts.add_boxes(confidence, truth[truth[:, 0] == frame, 1:])
        rates.append([counts.rates()[f"{kind}_positive_rate"] for kind in ("true", "false")])
    (hits, false), (their_hits, their_false) = rates
    return Line(
        "simulated, {}x{} at 100 Hz and {}x{} at 30 Hz".format(*scene.size, *scene.visible_size),
        our_s / len(masks),
        peer_s / len(masks),
        f"tpR {hits:.2f} / {their_hits:.2f}, fpR {false:.3f} / {their_false:.3f}",
        hits - false >= their_hits - their_false - 0.01,
    )


def thesis(_):
    for size, visible_size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            sizes = {"size": size, "visible_size": visible_size}
            yield compare(Path(folder), DEMO.model_copy(update=RATES | sizes))
