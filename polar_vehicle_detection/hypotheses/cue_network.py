"""The `multiscale` method: a small network that turns one cue's planes into vehicles."""

import cv2
import numpy as np

from polar_vehicle_detection.geometry.boxes import iou, suppress
from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.heap import keep_freed_memory
from polar_vehicle_detection.hypotheses.fusion.road_prior import fits_the_road
from polar_vehicle_detection.hypotheses.regions import cell_size, to_confidence
from polar_vehicle_detection.onnx_model import open_onnx_model
from polar_vehicle_detection.resources import MODELS
from polar_vehicle_detection.stamped import Hypothesis

# The network's channels: the log odds that a cell is in a vehicle's box and that it is at its
# centre, and the logs of its distances to the four sides, in cells.
INSIDE, CENTRE, SIDES = 0, 1, slice(2, 6)
MAX_LOG_SIDE = 5  # wider than any picture
MIN_REGION_SCORE = 0.05  # low, as recognition judges the regions
MAX_REGIONS = 30  # more than fusion keeps
MAX_REGION_IOU = 0.5
OFF_ROAD_SHARE = 0.2  # of a box's score: not 0, as a mount can be wrong


class CueModel:
    def __init__(self, cue: str) -> None:
        keep_freed_memory()
        self._cue = cue
        # The network is too small to gain from more threads.
        self._session = open_onnx_model(MODELS / f"{cue}_cue.onnx", f"{cue} cue", threads=1)

    def find_vehicles(
        self, stamp_ns: int, size: tuple[int, int], planes: np.ndarray, camera: Camera, trust: float
    ) -> Hypothesis:
        """Take (2, H, W) planes of the working size, from a frame of `size`."""
        output = self._session.run(None, {"planes": planes[None]})[0][0]
        centre = output[CENTRE]
        peaks = centre == cv2.dilate(centre, np.ones((3, 3), np.uint8))
        peaks &= centre > np.log(MIN_REGION_SCORE)
        best = np.argsort(-centre[peaks], kind="stable")[: 3 * MAX_REGIONS]
        rows, columns = np.argwhere(peaks)[best].T
        sides = np.exp(np.minimum(output[SIDES, rows, columns].T, MAX_LOG_SIDE)) * (-1, -1, 1, 1)
        cells = np.column_stack([columns, rows, columns, rows]) + 0.5 + sides
        boxes = np.clip(cells * cell_size(centre, size), 0, np.tile(size, 2))
        scores = 1 / (1 + np.exp(-centre[rows, columns].astype(float)))
        scores[~fits_the_road(boxes, camera, size)] *= OFF_ROAD_SHARE
        overlapping = iou(boxes, boxes) > MAX_REGION_IOU
        kept = suppress(scores, lambda best, rest: overlapping[best, rest], MAX_REGIONS)
        confidence = to_confidence(output[INSIDE])
        return Hypothesis(stamp_ns, self._cue, size, confidence, boxes[kept], scores[kept], trust)
