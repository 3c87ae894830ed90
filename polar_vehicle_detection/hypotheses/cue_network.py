"""The `multiscale` method: a small filter pyramid that turns one cue's planes into vehicles.

`benchmarks/cues/fit.py` fits the weights, and docs/cues.md says on what.
"""

from functools import cache

import cv2
import numpy as np
import onnxruntime

from polar_vehicle_detection.geometry.boxes import iou, suppress
from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.hypotheses.fusion.road_prior import fits_the_road
from polar_vehicle_detection.hypotheses.regions import cell_size, to_confidence
from polar_vehicle_detection.resources import MODELS
from polar_vehicle_detection.stamped import Hypothesis

# Every camera's picture is brought to about this many pixels, so the cost is the same for all.
WORKING_PIXELS = 320 * 256
BLOCK_PX = 4
COARSEST_STRIDE = 32
MIN_REGION_SCORE = 0.05
MAX_REGIONS = 30
MAX_REGION_IOU = 0.5
OFF_ROAD_SHARE = 0.2
HEAP_BYTES = 8 << 20


def to_working_size(plane: np.ndarray) -> np.ndarray:
    """Return a float32 plane of about `WORKING_PIXELS`, in the same shape."""
    height, width = plane.shape
    shrink = np.sqrt(plane.size / WORKING_PIXELS)
    size = tuple(
        COARSEST_STRIDE * max(round(n / shrink / COARSEST_STRIDE), 1) for n in (width, height)
    )
    plane = plane.astype(np.float32, copy=False)
    # Averaging by a whole factor is several times faster than by a fraction.
    factor = min(round(shrink), height, width)
    if factor > 1:
        plane = cv2.resize(plane, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return plane if factor > 1 and plane.shape == size[::-1] else cv2.resize(plane, size)


def block_means(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, None, fx=1 / BLOCK_PX, fy=1 / BLOCK_PX, interpolation=cv2.INTER_AREA)


def stripeless_blocks(plane: np.ndarray) -> np.ndarray:
    """Return block means without a sensor's stripes and dead pixels, which are no contrast."""
    blocks = block_means(plane)
    blocks -= blocks.mean(axis=0)
    blocks -= blocks.mean(axis=1, keepdims=True)
    return cv2.medianBlur(blocks, 3)


def median_of(plane: np.ndarray) -> float:
    """Return the median of a sample of the pixels."""
    sample = plane[::4, ::4].ravel()
    return float(np.partition(sample, len(sample) // 2)[len(sample) // 2])


def compress(plane: np.ndarray) -> np.ndarray:
    """Return sign(x) log(1 + |x|): in proportion near the noise, and slow to grow far above it."""
    plane = plane.astype(np.float32, copy=False)
    size = np.abs(plane)
    size += 1
    np.log(size, out=size)
    # np.copysign is not vectorised.
    size.view(np.uint32)[:] |= plane.view(np.uint32) & np.uint32(1 << 31)
    return size


def trust_of(contrast: float, trust_range: tuple[float, float]) -> float:
    """Rise from 0 to 1 over `trust_range`."""
    return float(np.interp(contrast, trust_range, (0, 1)))


@cache
def _session(cue: str) -> onnxruntime.InferenceSession:
    # glibc gives freed memory back to the system, unless it has once seen a larger block freed.
    # Getting the planes' pages afresh for each frame would take a third of a cue's time.
    np.empty(HEAP_BYTES, np.uint8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        MODELS / f"{cue}_cue.onnx", options, providers=["CPUExecutionProvider"]
    )


def find_vehicles(
    stamp_ns: int,
    cue: str,
    image_size: tuple[int, int],
    planes: np.ndarray,
    camera: Camera,
    trust: float,
) -> Hypothesis:
    """Run the cue's network on (2, H, W) planes of the working size."""
    output = _session(cue).run(None, {"planes": planes[None]})[0][0]
    inside, centre, log_sides = output[0], output[1], output[2:]
    peaks = (centre == cv2.dilate(centre, np.ones((3, 3), np.uint8))) & (
        centre > np.log(MIN_REGION_SCORE)
    )
    rows, columns = np.nonzero(peaks)
    best = np.argsort(-centre[peaks], kind="stable")[: 3 * MAX_REGIONS]
    rows, columns = rows[best], columns[best]
    sides = np.exp(np.minimum(log_sides[:, rows, columns].T, 5)) * (-1, -1, 1, 1)
    cells = np.column_stack([columns, rows, columns, rows]) + 0.5 + sides
    boxes = np.clip(cells * cell_size(centre, image_size), 0, np.tile(image_size, 2))
    scores = 1 / (1 + np.exp(-centre[rows, columns].astype(float)))
    scores[~fits_the_road(boxes, camera, image_size)] *= OFF_ROAD_SHARE
    overlapping = iou(boxes, boxes) > MAX_REGION_IOU
    kept = suppress(scores, lambda best, rest: overlapping[best, rest], MAX_REGIONS)
    confidence = to_confidence(inside)
    return Hypothesis(stamp_ns, cue, image_size, confidence, boxes[kept], scores[kept], trust)
