"""Random training crops for the detector."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from polar_vehicle_detection.training.augment import log_uniform, vary_camera

VEHICLE_HEIGHTS_PX = (14.0, 150.0)
MIN_HEIGHT_PX = 8.0
MIN_VISIBLE_SHARE = 0.3


@dataclass(frozen=True)
class Example:
    """A grey picture, its vehicles' boxes, and boxes that count neither way."""

    image: np.ndarray
    boxes: np.ndarray
    ignored: np.ndarray


def random_crop(
    examples: Sequence[Example], size_px: tuple[int, int], rng: np.random.Generator
) -> Example:
    """Cut a (width, height) crop from one of `examples`, at a random scale and camera."""
    example = examples[rng.integers(len(examples))]
    if not len(example.boxes) and rng.random() < 0.5:
        example = examples[rng.integers(len(examples))]
    crop = _cut(example, size_px, rng)
    if rng.random() < 0.3:
        crop = _paste(crop, examples[rng.integers(len(examples))], rng)
    return Example(vary_camera(crop.image, rng), crop.boxes, crop.ignored)


def _cut(example: Example, size_px: tuple[int, int], rng: np.random.Generator) -> Example:
    size = np.array(size_px)
    extent = np.array(example.image.shape[::-1])
    usual_scale = np.sqrt(640 * 480 / extent.prod())
    scale, centre = usual_scale * log_uniform(rng, 0.45, 1.4), rng.uniform(0, extent)
    if len(example.boxes) and rng.random() < 0.75:
        box = example.boxes[rng.integers(len(example.boxes))]
        wanted = log_uniform(rng, *VEHICLE_HEIGHTS_PX) / max(box[3] - box[1], 1)
        scale = np.clip(np.sqrt(wanted * scale), 0.3 * usual_scale, 1.8 * usual_scale)
        centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.42, 0.42, 2) * size / scale
    stretch = log_uniform(rng, 0.87, 1.15)
    scales = np.maximum([scale * stretch, scale / stretch], size / extent)
    window = np.minimum(np.round(size / scales), extent).astype(int)
    corner = np.clip(centre - window / 2, 0, extent - window).astype(int)
    pixels = example.image[corner[1] : corner[1] + window[1], corner[0] : corner[0] + window[0]]
    interpolation = cv2.INTER_AREA if scale < 0.8 else cv2.INTER_LINEAR
    image = cv2.resize(pixels.astype(np.float32), size_px, interpolation=interpolation)

    boxes = (np.vstack([example.boxes, example.ignored]) - np.tile(corner, 2)) * np.tile(
        size / window, 2
    )
    if rng.random() < 0.5:
        image = cv2.flip(image, 1)
        boxes[:, [0, 2]] = size[0] - boxes[:, [2, 0]]
    clipped = np.clip(boxes, 0, np.tile(size, 2))
    sides = clipped[:, 2:] - clipped[:, :2]
    visible = sides.prod(1) / np.maximum((boxes[:, 2:] - boxes[:, :2]).prod(1), 1e-6)
    is_target = (visible >= MIN_VISIBLE_SHARE) & (sides.min(1) >= MIN_HEIGHT_PX)
    is_target[len(example.boxes) :] = False
    return Example(image, clipped[is_target], clipped[~is_target & (visible > 0)])


def _paste(crop: Example, donor: Example, rng: np.random.Generator) -> Example:
    """Blend in a patch of another picture, so that a vehicle is not learnt by its street.

    The patch need not hold a vehicle, so its seam is no clue.
    """
    height, width = crop.image.shape
    patch_width, patch_height = int(rng.integers(72, 144)), int(rng.integers(56, 112))
    x, y = rng.integers(width - patch_width), rng.integers(height - patch_height)
    taken = np.vstack([crop.boxes, crop.ignored])
    overlaps = (taken[:, :2] < (x + patch_width, y + patch_height)) & (taken[:, 2:] > (x, y))
    if overlaps.all(1).any():
        return crop
    patch = _cut(donor, (patch_width, patch_height), rng)
    target = crop.image[y : y + patch_height, x : x + patch_width]
    gain = log_uniform(rng, 0.5, 1.5) * crop.image.std() / (patch.image.std() + 1e-6)
    pixels = (patch.image - patch.image.mean()) * gain * rng.choice([-1, 1]) + target.mean()
    weight = cv2.blur(np.ones_like(target), (13, 13), borderType=cv2.BORDER_CONSTANT)
    target += np.clip(2 * weight - 1, 0, 1) * (pixels - target)
    shift = np.array([x, y, x, y])
    return Example(
        crop.image,
        np.vstack([crop.boxes, patch.boxes + shift]),
        np.vstack([crop.ignored, patch.ignored + shift]),
    )
