"""The `multiscale` method: a small network that turns one cue's planes into vehicles."""

from pathlib import Path

import cv2
import numpy as np

from polar_vehicle_detection.geometry.boxes import iou, suppress
from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.heap import keep_freed_memory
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
HEIGHTS_M = (0.8, 6.0)  # from a half-hidden car to a loose box round a lorry
# Hills, braking and a roughly measured mount tilt the road by this slope (3 degrees).
MAX_SLOPE = 0.05
EDGE_SHARE = 0.02  # a box this near the frame's edge may be cut by it


class CueModel:
    def __init__(self, cue: str, path: Path | None = None) -> None:
        keep_freed_memory()
        self._cue, self.path = cue, path or MODELS / f"{cue}_cue.onnx"
        # The network is too small to gain from more threads.
        self._session = open_onnx_model(self.path, f"{cue} cue", threads=1)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.simulation_only = metadata.get("pvd_simulation_only") != "False"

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


def fits_the_road(boxes: np.ndarray, camera: Camera, image_size: tuple[int, int]) -> np.ndarray:
    """Return whether each box, stood on the road, has a vehicle's height. All do, if unknown.

    With a the downward slope of the ray to its foot, b that to its top, and h the camera's height,
    a box is h (a - b) / a high. One cut by the frame's top or bottom may be any height.
    """
    if not (len(boxes) and camera.intrinsics and camera.mount and camera.mount.xyz_m[2] > 0):
        return np.ones(len(boxes), bool)
    middles = np.repeat(boxes[:, ::2].mean(axis=1), 2)
    rays = camera.intrinsics.rays(np.column_stack([middles, boxes[:, 1::2].ravel()]) - 0.5)
    rays = rays @ camera.base_from_optical[:3, :3].T
    top, foot = (-rays[:, 2] / np.maximum(np.hypot(rays[:, 0], rays[:, 1]), 1e-6)).reshape(-1, 2).T
    rise_m = camera.mount.xyz_m[2] * np.abs(foot - top)
    fits = (rise_m >= HEIGHTS_M[0] * (foot - MAX_SLOPE)) & (
        rise_m <= HEIGHTS_M[1] * (foot + MAX_SLOPE)
    )
    shares = boxes[:, 1::2] / image_size[1]
    return fits | (shares[:, 0] < EDGE_SHARE) & (foot > 0) | (shares[:, 1] > 1 - EDGE_SHARE)
