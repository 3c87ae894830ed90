"""CPU time for each frame of KITTI-like traffic, beside ByteTrack's.

python benchmarks/track_speed.py [PYTHON]

PYTHON is the interpreter of an environment that has `trackers`.
"""

import subprocess
import sys
import time

import numpy as np

FRAMES, WARM_UP, COUNTS = 60, 10, (10, 200)


def traffic(count):
    rng = np.random.default_rng(0)
    left = np.arange(count) % 20 * 60.0 + 30
    top = np.arange(count) // 20 * 40.0 + 260
    boxes = np.column_stack([left, top, left + 40, top + 28])
    return [
        boxes + 0.5 * frame * np.array([1, 0, 1, 0]) + rng.normal(0, 0.4, boxes.shape)
        for frame in range(FRAMES)
    ]


def report(name, update, frames):
    for index, frame in enumerate(frames):
        if index == WARM_UP:
            start = time.process_time()
        update(frame)
    print(f"{name}: {1e3 * (time.process_time() - start) / (FRAMES - WARM_UP):.2f} ms")


def ours(count):
    from polar_vehicle_detection.geometry.camera import Camera, Intrinsics, Mount
    from polar_vehicle_detection.stamped import Detections
    from polar_vehicle_detection.tracking.tracker import Tracker, TrackerSettings

    size, rest = (1280, 720), (np.full(count, 0.9), np.full((count, 4), 0.25), ((),) * count)
    frames = [Detections(k * 10**8, size, boxes, *rest) for k, boxes in enumerate(traffic(count))]
    solid = Camera(Intrinsics(size, 720, 720, 640, 250), Mount(xyz_m=(0, 0, 1.65)))
    for name, camera in (("2D", Camera()), ("3D", solid)):
        tracker = Tracker(TrackerSettings(), False)
        report(f"{count} vehicles, {name}", lambda f, t=tracker, c=camera: t.update(f, c), frames)


def bytetrack(count):
    from supervision import Detections
    from trackers import ByteTrackTracker

    frames = [Detections(boxes, confidence=np.full(count, 0.9)) for boxes in traffic(count)]
    report(f"{count} vehicles, ByteTrack", ByteTrackTracker(frame_rate=10).update, frames)


if __name__ == "__main__":
    as_peer = sys.argv[1:] == ["--peer"]
    for count in COUNTS:
        (bytetrack if as_peer else ours)(count)
    if sys.argv[1:] and not as_peer:
        subprocess.run([sys.argv[1], __file__, "--peer"], check=True)
