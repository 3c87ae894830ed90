"""Random training crops for the detector."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from polar_vehicle_detection.geometry.boxes import areas, intersections
from polar_vehicle_detection.training.augment import log_uniform, vary_camera, vary_heat
from polar_vehicle_detection.training.detector.decoys import add_decoy

VEHICLE_HEIGHTS_PX = (14.0, 150.0)
DECOY_SIDES_PX = (16.0, 110.0)
MIN_HEIGHT_PX = 8.0
MIN_VISIBLE_SHARE = 0.3


@dataclass(frozen=True)
class Example:
    """A grey picture, its vehicles' boxes, and boxes that count neither way."""

    image: np.ndarray
    boxes: np.ndarray
    ignored: np.ndarray
    decoys: Sequence[np.ndarray] = ()  # cut from it


def random_crop(
    examples: Sequence[Example],
    decoys: Sequence[np.ndarray],
    size_px: tuple[int, int],
    rng: np.random.Generator,
) -> Example:
    """Cut a (width, height) crop from one of `examples`, at a random scale and camera."""
    example = examples[rng.integers(len(examples))]
    if not len(example.boxes) and rng.random() < 0.5:
        example = examples[rng.integers(len(examples))]
    crop = _cut(example, size_px, rng)
    if rng.random() < 0.3:
        crop = _paste(crop, examples[rng.integers(len(examples))], rng)
    if rng.random() < 0.35:
        crop = _occlude(crop, examples[rng.integers(len(examples))], rng)
    image = vary_heat(crop.image, crop.boxes, rng) if rng.random() < 0.5 else crop.image
    if decoys and rng.random() < 0.35:
        centre, side_px = rng.uniform(0.1, 0.9, 2) * size_px, log_uniform(rng, *DECOY_SIDES_PX)
        box = np.r_[centre - side_px / 2, centre + side_px / 2]
        if not intersections(box[None], crop.boxes).any():
            image = add_decoy(image, box, decoys, rng)
    return Example(vary_camera(image, rng), crop.boxes, crop.ignored)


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


def _occlude(crop: Example, donor: Example, rng: np.random.Generator) -> Example:
    """Park one of the donor's vehicles partly in front of one of the crop's, as in a queue."""
    sides = donor.boxes[:, 2:] - donor.boxes[:, :2]
    shared = intersections(donor.boxes, donor.boxes).sum(axis=1) - areas(donor.boxes)
    clear = donor.boxes[(sides.min(axis=1) >= 24) & (shared < 0.1 * areas(donor.boxes))]
    if not (len(crop.boxes) and len(clear)):
        return crop
    behind, source = rng.choice(crop.boxes), rng.choice(clear)
    scale = (behind[3] - behind[1]) * rng.uniform(1, 1.4) / (source[3] - source[1])
    width, height = (source[2:] - source[:2]) * scale
    hidden_px = rng.uniform(0.15, 0.6) * (behind[2] - behind[0])
    left = behind[0] + hidden_px - width if rng.random() < 0.5 else behind[2] - hidden_px
    top = behind[1] + rng.uniform(-0.1, 0.2) * height
    size = crop.image.shape[::-1]
    box = np.clip([left, top, left + width, top + height], 0, size * 2)[None]
    covered = intersections(box, crop.boxes)[0] / areas(crop.boxes)
    if areas(box)[0] < 0.5 * width * height or (covered > 0.65).any():
        return crop

    warp = np.array([[scale, 0, left - scale * source[0]], [0, scale, top - scale * source[1]]])
    smooth = cv2.GaussianBlur(donor.image, (0, 0), 0.4 / scale) if scale < 0.7 else donor.image
    pixels = cv2.warpAffine(smooth, warp, size, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    # A squircle is nearer to a vehicle's outline than its box is.
    across = np.abs((np.arange(size[0]) - left) * 2 / width - 1)
    down = np.abs((np.arange(size[1]) - top) * 2 / height - 1)[:, None]
    weight = np.clip(2 * (1.35 - across**4 - down**4), 0, 1).astype(np.float32)
    inside = weight > 0.5
    if not inside.any():
        return crop
    gain = log_uniform(rng, 0.7, 1.5) * crop.image[inside].std() / (pixels[inside].std() + 1e-6)
    pixels = (pixels - pixels[inside].mean()) * gain + crop.image[inside].mean()
    image = crop.image + weight * (pixels - crop.image)
    return Example(image, np.vstack([crop.boxes, box]), crop.ignored)
