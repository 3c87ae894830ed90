"""Results and their truth, read from files, put on the same frames and checked."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation import label_checks
from polar_vehicle_detection.evaluation.matching import Pair, vehicles
from polar_vehicle_detection.io.labels import Labels, read_labels
from polar_vehicle_detection.io.labels.images import VIDEO_FRAME, original_stem
from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.io.tables.table import read_table

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """Which of the truth is scored."""

    first_frame: int = 0  # the truth's number for the results' frame 0
    span: tuple[int, int] | None = None  # the first and last of the results' frames to score
    vehicle_classes: tuple[str, ...] = ()  # beyond the usual names
    trust_labels: bool = False  # skip the checks that they are for these frames
    pictures: Path | None = None  # the recording, where the labels came without their pictures
    topic: str | None = None  # its camera, if it is a bag

    def covers(self, frames: np.ndarray) -> np.ndarray:
        first, last = self.span or (-np.inf, np.inf)
        return (frames >= first) & (frames <= last)


@dataclass(frozen=True)
class ScoredSet:
    truth: BoxTable
    results: BoxTable
    truth_format: str
    images: Sequence[Path] = ()  # the picture of each frame, where the truth is of pictures
    recording: Path | None = None  # else where its frames are, if that is known
    topic: str | None = None


def load_set(results_path: Path, truth_path: Path, selection: Selection) -> ScoredSet:
    results, labels = read_labels(results_path), read_labels(truth_path, selection.pictures)
    if results.format == "images":
        raise InputError(f"{results_path} holds labels; give the results first, then the truth")
    try:
        if labels.format == "images":
            truth, found = _by_image(labels, results, selection)
        else:
            truth, found = true_vehicles(labels, selection), results.table
            if selection.span is None and not selection.trust_labels:
                label_checks.check_span(truth, found, _frame_count(results_path))
            truth, found = (table[selection.covers(table.frames)] for table in (truth, found))
        found = _without_other_classes(results_path, found, selection)
        if not selection.trust_labels:
            label_checks.check_agreement(truth, found, sequence=labels.format != "images")
    except InputError as error:
        raise InputError(f"{truth_path} and {results_path}: {error}") from None
    images = [image.path for image in labels.images]
    return ScoredSet(truth, found, labels.format, images, selection.pictures, selection.topic)


def true_vehicles(labels: Labels, selection: Selection) -> BoxTable:
    """Return the vehicles of a truth file, numbered as the results' frames are."""
    truth = _without_other_classes(labels.path, labels.table, selection)
    if not len(truth):
        raise InputError("the truth has no vehicles; name their class with --vehicle")
    truth = replace(truth, frames=truth.frames - selection.first_frame)
    if truth.frames.min() < 0 and selection.span is None:
        label_checks.refuse(
            f"they start before --first-frame {selection.first_frame}; {label_checks.SPAN_HINT}"
        )
    return truth


def _without_other_classes(path: Path, table: BoxTable, selection: Selection) -> BoxTable:
    kept = vehicles(table, selection.vehicle_classes)
    if others := sorted({*table.names} - {*kept.names}):
        logger.warning("%s: not counted as vehicles: %s", path.name, ", ".join(others[:10]))
    return kept


def _frame_count(results_path: Path) -> int | None:
    """Return the recording's length, which `pvd run` leaves beside its results."""
    frames = results_path.with_name("frames.csv")
    if results_path.name not in ("detections.csv", "tracks.csv") or not frames.is_file():
        return None
    return int(read_table(frames, ("frame",), ()).numbers("frame").max(initial=-1)) + 1


def _by_image(labels: Labels, results: Labels, selection: Selection) -> Pair:
    """Number the results by the labelled images, which they name."""
    names = results.row_images
    if len(results.table) and not any(names):
        if not all(VIDEO_FRAME.fullmatch(image.path.stem) for image in labels.images):
            label_checks.refuse("they name their images, but the results have no `image` column")
        names = [f"frame_{frame:06d}" for frame in results.table.frames]  # as CVAT names a video's
    if selection.span or selection.first_frame:
        raise InputError("labelled images have no frame numbers for --span or --first-frame to use")
    truth = true_vehicles(labels, selection)
    frames = _image_numbers([image.path.name for image in labels.images], names)
    # Of a set that is split, the subsets in which nothing was looked for are not missed.
    subsets = np.array([image.subset for image in labels.images])
    if (frames >= 0).any():
        truth = truth[np.isin(subsets[truth.frames], subsets[frames[frames >= 0]])]
    found = replace(results.table, frames=frames)[frames >= 0]
    if unlabelled := sorted({names[row] for row in np.flatnonzero(frames < 0)}):
        stray = f"{len(unlabelled)} images of the results, such as {unlabelled[0]}, have no labels"
        if not len(found):
            label_checks.refuse(f"{stray}; they are for such as {labels.images[0].path.name}")
        logger.warning("%s, and are left out", stray)
    sizes = np.array([image.size or (np.inf, np.inf) for image in labels.images])
    label_checks.check_inside(truth.boxes, sizes[truth.frames], "true")
    label_checks.check_inside(found.boxes, sizes[found.frames], "detected")
    return truth, found


def _image_numbers(labelled: list[str], names: list[str]) -> np.ndarray:
    """Return each name's place among the labelled ones, or -1.

    Suffixes are not compared, as pictures are often converted after labelling.
    """
    stems = [PureWindowsPath(name).stem for name in labelled]
    if repeated := [stem for stem, count in Counter(stems).items() if count > 1]:
        label_checks.refuse(f"several labelled images are named {repeated[0]}")
    originals = [original_stem(name) for name in labelled]
    counts = Counter(originals)
    index = {stem: number for number, stem in enumerate(originals) if counts[stem] == 1}
    index |= {stem: number for number, stem in enumerate(stems)}
    return np.array([index.get(PureWindowsPath(name).stem, -1) for name in names], int)
