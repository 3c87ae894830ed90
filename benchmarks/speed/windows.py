"""The descriptors' row of `make bench`: a frame's sliding windows, beside `windows/plain.py`.

Our time includes resampling. The peer's does not, and is from a sample of the windows.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.speed.common import Line, repeated
from benchmarks.windows.plain import PLAIN, window_of
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings
from polar_vehicle_detection.polarimetry.settings import StokesSettings
from polar_vehicle_detection.recognition.descriptors.base import describe, descriptor_class
from polar_vehicle_detection.recognition.windows.sliding import SlidingSettings, sliding_boxes
from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.simulator import Simulator
from polar_vehicle_detection.training.scenes import planes_of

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


def one_by_one(method, descriptor, windows):
    return np.array([PLAIN[method](window, descriptor) for window in windows])


def compare(size):
    """Yield each descriptor's line, with the times of one window."""
    settings = SceneSettings(seed=1, size=size)
    camera = CameraSettings(kind="polarimeter", layout=settings.layout)
    planes = planes_of(Simulator(settings).lwir(0)[0].pixels, camera, StokesSettings())
    boxes = sliding_boxes(planes.size, SlidingSettings())
    rows = np.random.default_rng(0).choice(len(boxes), SAMPLED_WINDOWS, replace=False)
    for method, changes in CASES:
        descriptor = descriptor_class(method)(**changes)
        describe(descriptor, planes, boxes[:1])
        ours, our_s = repeated(partial(describe, descriptor, planes, boxes), 0.2)
        cuts = [window_of(planes, box, descriptor) for box in boxes[rows]]
        theirs, peer_s = repeated(partial(one_by_one, method, descriptor, cuts), 0.2)
        errors = np.linalg.norm(ours[rows] - theirs, axis=1)
        agreeing = np.mean(errors < 0.02 * np.linalg.norm(theirs, axis=1) + 1e-9)
        options = "".join(f", {key} {np.ravel(value)[0]}" for key, value in changes.items())
        yield Line(
            f"`{method}`{options}; a window of {size[0]}x{size[1]}",
            our_s / len(boxes),
            peer_s / len(rows),
            f"{agreeing:.0%} of windows agree",
            agreeing >= 0.9,
        )


def windows(_):
    yield from compare((640, 512))
    slowest = min(compare((320, 256)), key=lambda line: line.peer_s / line.our_s)
    yield replace(slowest, input=f"the worst at half that size: {slowest.input}")
