"""Warm things that are not vehicles, pasted in any pose.

Labelled people all stand upright, so without these any compact warm shape passes for a car.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from polar_vehicle_detection.training.augment import log_uniform

MIN_HEIGHT_PX = 36


def cut_decoys(image: np.ndarray, boxes: np.ndarray) -> list[np.ndarray]:
    """Return (H, W, 2) pictures, of brightness and opacity, of what is warm in `boxes`."""
    decoys = []
    for x1, y1, x2, y2 in boxes.clip(0).astype(int):
        part = image[y1:y2, x1:x2].astype(np.float32)
        if len(part) >= MIN_HEIGHT_PX and part.size and part.max() > image.mean() + 3 * image.std():
            part = cv2.normalize(part, None, 0, 1, cv2.NORM_MINMAX)
            decoys.append(np.dstack([part, np.clip(5 * (part - 0.35), 0, 1)]))
    return decoys


def add_decoy(
    image: np.ndarray, box: np.ndarray, decoys: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Paste a heap of one to three decoys, each turned and stretched, that about fills `box`."""
    size, centre, side_px = image.shape[::-1], (box[:2] + box[2:]) / 2, box[3] - box[1]
    image = image.astype(np.float32)
    base, heat = image.mean(), log_uniform(rng, 2, 14) * image.std()
    for _ in range(rng.integers(1, 4)):
        decoy = decoys[rng.integers(len(decoys))]
        extent = np.array(decoy.shape[1::-1])
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)[:, :2]
        linear = turn * side_px * (rng.uniform(0.4, 0.9), 1) / extent
        shift = centre + rng.normal(0, 0.12 * side_px, 2) - linear @ extent / 2
        brightness, opacity = cv2.split(cv2.warpAffine(decoy, np.c_[linear, shift], size))
        image += opacity * (base + heat * brightness - image)
    return image
