"""A folder of a cue's masks, counted against true masks or boxes."""

import re
from pathlib import Path

import numpy as np
from tqdm import tqdm

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation import label_checks
from polar_vehicle_detection.evaluation.matching import NO_ROWS
from polar_vehicle_detection.evaluation.pixels import PixelCounts
from polar_vehicle_detection.evaluation.sets import Selection, true_vehicles
from polar_vehicle_detection.io.frames.images import list_images, read_grey_image, read_image
from polar_vehicle_detection.io.labels import read_labels

# CDnet marks background 0, shadow 50, unlabelled 85, unsure 170 and moving 255.
CDNET_VALUES = {0, 50, 85, 170, 255}
CDNET_IGNORED, CDNET_MOVING = (85, 170), 255


def count_pixels(masks: Path, truth: Path, selection: Selection) -> PixelCounts:
    """Frames are matched by the last number in each file's name."""
    results = _numbered(masks, 0, selection)
    if truth.is_dir():
        return _against_masks(results, _numbered(truth, selection.first_frame, selection))
    return _against_boxes(results, truth, selection)


def _numbered(folder: Path, first_frame: int, selection: Selection) -> dict[int, Path]:
    paths: dict[int, Path] = {}
    for path in list_images(folder):
        if numbers := re.findall(r"\d+", path.stem):
            frame = int(numbers[-1]) - first_frame
            if paths.setdefault(frame, path) != path:
                raise InputError(f"{paths[frame]} and {path.name} have the same frame number")
    paths = {frame: path for frame, path in paths.items() if selection.covers(np.array(frame))}
    if not paths:
        raise InputError(f"{folder} has no image whose name is the number of a frame to score")
    return paths


def _read_confidence(path: Path) -> np.ndarray:
    confidence = read_grey_image(path)
    return confidence > 0 if confidence.max() == 1 and confidence.dtype == np.uint8 else confidence


def _read_true_mask(path: Path) -> np.ndarray:
    """Keep each colour of a painted mask apart, however dark; grey would merge or lose some."""
    pixels = read_image(path)
    if pixels.dtype.kind == "f" or path.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{path}: a true mask needs exact whole numbers, as a PNG has")
    if pixels.ndim == 2:
        return pixels
    if (pixels[..., :3] == pixels[..., :1]).all():
        return pixels[..., 0]
    return pixels[..., :3].any(axis=2) * np.uint8(CDNET_MOVING)


def _against_masks(results: dict[int, Path], truth: dict[int, Path]) -> PixelCounts:
    if missing := sorted(truth.keys() - results.keys()):
        label_checks.refuse(
            f"{len(missing)} true masks, such as {truth[missing[0]].name}, have no result among "
            f"frames {min(results)} to {max(results)}; pass --first-frame if they do not count "
            f"from 0, or {label_checks.SPAN_HINT}"
        )
    values: set[int] = set()
    for path in truth.values():
        values |= set(np.flatnonzero(np.bincount(_read_true_mask(path).ravel())).tolist())
    counts = PixelCounts()
    for frame, path in tqdm(truth.items(), "frames", disable=None):
        mask, confidence = _read_true_mask(path), _read_confidence(results[frame])
        if mask.shape != confidence.shape:
            sizes = (path, *mask.shape[::-1], results[frame], *confidence.shape[::-1])
            label_checks.refuse("{} is {}x{}, and {} is {}x{}".format(*sizes))
        if values <= CDNET_VALUES:
            counts.add_mask(confidence, mask == CDNET_MOVING, np.isin(mask, CDNET_IGNORED))
        else:
            counts.add_mask(confidence, mask > 0 if values <= {0, 1} else mask)
    return counts


def _against_boxes(results: dict[int, Path], path: Path, selection: Selection) -> PixelCounts:
    labels = read_labels(path)
    if labels.format == "images":
        raise InputError(f"{path} has no frame numbers; give VATIC, KITTI or CSV truth, or masks")
    truth = true_vehicles(labels, selection)
    if selection.span is None:
        first, last = truth.frames.min(), truth.frames.max()
        unlabelled = np.mean([not first <= frame <= last for frame in results])
        if last > max(results) or unlabelled > label_checks.MAX_SHARE_UNREACHED:
            label_checks.refuse(
                f"they cover frames {first} to {last}, and the masks {min(results)} to "
                f"{max(results)}; {label_checks.SPAN_HINT}"
            )
    size = _read_confidence(next(iter(results.values()))).shape[::-1]
    label_checks.check_inside(truth.boxes, np.array(size), "true")
    counts, rows = PixelCounts(), truth.rows_by_frame()
    for frame, mask in tqdm(results.items(), "frames", disable=None):
        true, confidence = truth[rows.get(frame, NO_ROWS)], _read_confidence(mask)
        counts.add_boxes(confidence, true.boxes[~true.ignored], true.boxes[true.ignored])
    return counts
