"""The tracker's row of `make bench`."""

import numpy as np

from benchmarks.speed.common import Line, ask_peer, data_folder, each_timed
from benchmarks.tracking import kitti
from benchmarks.tracking.common import as_table
from polar_vehicle_detection.evaluation.tracking import kitti_scores, tracking_scores
from polar_vehicle_detection.geometry.camera import Camera, Intrinsics, Mount
from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.stamped import Detections, Odometry
from polar_vehicle_detection.tracking.tracker import Tracker, TrackerSettings, compile_kernels

FRAMES, COUNTS, SIZE = 100, (10, 200), (1280, 720)
RUNS = 3
CAMERA = Camera(Intrinsics(SIZE, 720, 720, 640, 250), Mount(xyz_m=(0, 0, 1.65)))


def traffic(count):
    """Return the true boxes of each frame."""
    left = np.arange(count) % 20 * 60.0 + 30
    top = np.arange(count) // 20 * 40.0 + 260
    boxes = np.column_stack([left, top, left + 40, top + 28])
    return [boxes + 0.5 * frame * np.array([1, 0, 1, 0]) for frame in range(FRAMES)]


def table_of(numbers, frames):
    """From each frame's rows of box and id."""
    rows = np.vstack(frames)
    return BoxTable.of(np.repeat(numbers, list(map(len, frames))), rows[:, :4], ids=rows[:, 4])


def follow(steps):
    tracker = Tracker(TrackerSettings(), static_platform=False)
    return each_timed(lambda step: tracker.update(*step), steps)


def compare(options, name, drives, score):
    """Each drive is its numbered detections, its camera, its odometry and its truth."""
    boxes = [[np.column_stack([f.boxes, f.scores]) for _, f in drive[0]] for drive in drives]
    answers = ask_peer(options.trackers_python, "bytetrack", boxes * RUNS)
    ours, theirs, our_s, peer_s = [], [], 0, 0
    for n, (frames, camera, odometry, truth) in enumerate(drives):
        steps = [(found, camera, odometry(found.stamp_ns)) for _, found in frames]
        runs = [follow(steps) for _ in range(RUNS)]
        our_s += min(seconds.sum() for _, seconds in runs)
        peer_s += min(seconds.sum() for _, seconds in answers[n :: len(drives)])
        ours.append((truth, as_table(frames, runs[0][0])))
        theirs.append((truth, table_of([number for number, _ in frames], answers[n][0])))
    count, mine, other = sum(map(len, boxes)), score(ours).hota, score(theirs).hota
    outputs = f"HOTA {100 * mine:.1f} / {100 * other:.1f}"
    return Line(name, our_s / count, peer_s / count, outputs, mine >= other)


def tracker(options):
    compile_kernels()
    rng = np.random.default_rng(0)
    for count in COUNTS:
        true, rest = traffic(count), (np.full(count, 0.9), np.full((count, 4), 0.25), ((),) * count)
        frames = [
            (k, Detections(k * 10**8, SIZE, boxes + rng.normal(0, 0.4, boxes.shape), *rest))
            for k, boxes in enumerate(true)
        ]
        truth = table_of(range(FRAMES), [np.column_stack([x, np.arange(count)]) for x in true])
        drive = frames, CAMERA, lambda stamp_ns: Odometry(stamp_ns, np.eye(4)), truth
        yield compare(options, f"{count} vehicles, made up", [drive], tracking_scores)

    drives = map(kitti.load, sorted((data_folder(options, "kitti") / "test").iterdir()))
    drives = [(d.frames, d.camera, d.poses.at, d.truth) for d in drives]
    yield compare(options, "KITTI's five test drives", drives, kitti_scores)
