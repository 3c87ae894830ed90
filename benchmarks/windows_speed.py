"""The descriptors on a frame's sliding windows, beside `windows_plain.py`, on one thread.

Usage: python benchmarks/windows_speed.py [WIDTH HEIGHT]

Our time includes resampling. The peer's does not, and is from a sample of the windows.
"""

import sys
from time import process_time

import cv2
import numpy as np
from threadpoolctl import threadpool_limits
from windows_plain import PLAIN, window_of

from polar_vehicle_detection.pipeline.cameras import CameraSettings
from polar_vehicle_detection.polarimetry.settings import StokesSettings
from polar_vehicle_detection.recognition.descriptors.base import describe, descriptor_class
from polar_vehicle_detection.recognition.sliding import SlidingSettings, sliding_boxes
from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.simulator import Simulator
from polar_vehicle_detection.training.window_scenes import planes_of

CASES = [
    ("hog", {}),
    ("angle-histogram", {}),
    ("polar-histogram", {}),
    ("centres-of-mass", {}),
    ("angle-differences", {}),
    ("clusters", {"counts": (1,)}),
    ("clusters", {"counts": (2,)}),
    ("clusters", {"counts": (2,), "method": "linkage"}),
]
SAMPLED_WINDOWS = 60


def timed(work, *arguments):
    """Return the result, and the least seconds of as many runs as fit in half a second."""
    times = []
    while sum(times) < 0.5:
        start = process_time()
        result = work(*arguments)
        times.append(process_time() - start)
    return result, min(times)


def one_by_one(method, descriptor, windows):
    return np.array([PLAIN[method](window, descriptor) for window in windows])


def main(size):
    settings = SceneSettings(seed=1, size=size)
    camera = CameraSettings(kind="polarimeter", layout=settings.layout)
    planes = planes_of(Simulator(settings).lwir(0)[0].pixels, camera, StokesSettings())
    boxes = sliding_boxes(planes.size, SlidingSettings())
    rows = np.random.default_rng(0).choice(len(boxes), SAMPLED_WINDOWS, replace=False)
    print(
        f"{len(boxes)} windows\n\n| Descriptor | Ours, µs | Peer, µs | Ratio | Windows that agree |"
    )
    print("|---|---|---|---|---|")
    for method, changes in CASES:
        descriptor = descriptor_class(method)(**changes)
        describe(descriptor, planes, boxes[:1])
        ours, our_s = timed(describe, descriptor, planes, boxes)
        windows = [window_of(planes, box, descriptor) for box in boxes[rows]]
        theirs, peer_s = timed(one_by_one, method, descriptor, windows)
        errors = np.linalg.norm(ours[rows] - theirs, axis=1) / (
            np.linalg.norm(theirs, axis=1) + 1e-9
        )
        our_us, peer_us = our_s / len(boxes) * 1e6, peer_s / len(rows) * 1e6
        print(
            f"| {method} {changes or ''} | {our_us:.1f} | {peer_us:.0f} | {peer_us / our_us:.0f}x "
            f"| {np.mean(errors < 0.02):.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        main(tuple(map(int, sys.argv[1:])) or (640, 512))
