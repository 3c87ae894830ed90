"""Bags of visual words (paper, 2.2.1)."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import Field

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.recognition.descriptors.base import Descriptor
from polar_vehicle_detection.recognition.descriptors.resampling import as_float, stretched_bytes
from polar_vehicle_detection.recognition.windows import Planes

Pair = Literal[
    "surf-surf", "sift-sift", "orb-orb", "kaze-kaze", "fast-surf", "fast-sift",
    "fast-orb", "fast-freak", "fast-daisy", "fast-brisk", "brisk-brisk", "akaze-akaze",
]  # fmt: skip
SIDE_PX = 128
# These drop the points near a border, which would be most of a window's.
BORDER_PX = dict.fromkeys(("orb", "freak", "brisk", "akaze"), 32)
MAX_POINTS_TO_CLUSTER = 40_000


class VisualWords(Descriptor):
    """A bag of visual words: how many of a window's feature points are nearest to each word."""

    pair: Pair = Field("fast-sift", description="The point detector, and the point descriptor.")
    words: int = Field(500, ge=2, le=10_000, description="The paper tries 500 to 2000.")

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        for name in self.pair.split("-"):
            _algorithm(name)

    def learn(self, windows: Sequence[tuple[Planes, np.ndarray]]) -> dict[str, np.ndarray]:
        from sklearn.cluster import MiniBatchKMeans

        found = (self._points(as_float(planes.i), box) for planes, box in windows)
        points = np.array([point for points in found for point in points])
        if len(points) < self.words:
            raise InputError(
                f"{self.pair} finds {len(points)} points: too few for {self.words} words"
            )
        points = np.random.default_rng(0).permutation(points)[:MAX_POINTS_TO_CLUSTER]
        kmeans = MiniBatchKMeans(self.words, init="random", n_init=1, max_iter=5, random_state=0)
        return {"vocabulary": kmeans.fit(points).cluster_centers_.astype(np.float32)}

    def describe(self, planes: Planes, boxes: np.ndarray) -> np.ndarray:
        plane, vocabulary = as_float(planes.i), self.learned["vocabulary"]
        half_squares = (vocabulary**2).sum(axis=1) / 2
        bags = np.zeros((len(boxes), self.words))
        for bag, box in zip(bags, boxes, strict=True):
            if len(points := self._points(plane, box)):
                nearest = (points @ vocabulary.T - half_squares).argmax(axis=1)
                # With the root, the kernel measures Hellinger's distance between histograms.
                bag[:] = np.sqrt(np.bincount(nearest, minlength=self.words) / len(points))
        return bags

    def _points(self, plane: np.ndarray, box: np.ndarray) -> np.ndarray:
        sides = np.maximum(box[2:] - box[:2], 1e-3)
        size = np.maximum(np.round(SIDE_PX * sides / sides.max()), SIDE_PX // 4).astype(int)
        detector, descriptor = self.pair.split("-")
        window = np.pad(stretched_bytes(plane, box, *size), BORDER_PX.get(descriptor, 0), "edge")
        if detector == descriptor:
            points = _algorithm(detector).detectAndCompute(window, None)[1]
        else:
            keypoints = _algorithm(detector).detect(window)
            points = _algorithm(descriptor).compute(window, keypoints)[1] if keypoints else None
        if points is None:
            return np.empty((0, 0), np.float32)
        # Between bits, the squared Euclidean distance is Hamming's.
        points = np.unpackbits(points, axis=1) if points.dtype == np.uint8 else points
        return np.nan_to_num(points.astype(np.float32))


@cache
def _algorithm(name: str) -> Any:
    """Return OpenCV's algorithm with its default settings. OpenCV 5 moved some to contrib."""
    factory = "FastFeatureDetector_create" if name == "fast" else f"{name.upper()}_create"
    try:
        return (getattr(cv2, factory, None) or getattr(cv2.xfeatures2d, factory))()
    except (AttributeError, cv2.error):
        need = "OPENCV_ENABLE_NONFREE" if name == "surf" else "the contrib modules"
        raise InputError(
            f"OpenCV {cv2.__version__} here has no {name.upper()}, which needs a build with "
            f"{need}; choose another pair"
        ) from None
