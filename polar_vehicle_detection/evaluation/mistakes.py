"""Contact sheets of the worst mistakes: the largest missed vehicles, and the surest false boxes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation.matching import assign, frame_rows, without_ignored
from polar_vehicle_detection.evaluation.sets import ScoredSet
from polar_vehicle_detection.geometry.boxes import areas, iou
from polar_vehicle_detection.io.frames.images import grey, read_image
from polar_vehicle_detection.io.frames.sources import open_frames
from polar_vehicle_detection.io.labels.images import frame_number
from polar_vehicle_detection.io.tables.boxes import BoxTable

ROWS, COLUMNS = 3, 4
CROP_SIDE_IN_BOXES = 2.5  # enough of the surroundings to see what the thing is
MIN_CROP_PX = 64
TRUE_COLOUR, FOUND_COLOUR = "#00e5ff", "#ff9100"  # told apart with any colour vision


class Mistake(NamedTuple):
    weight: float  # a missed box's area, or a false box's score
    set_number: int
    frame: int
    box: np.ndarray


def worst_mistakes(
    truth: BoxTable, results: BoxTable, min_iou: float, min_height_px: float, set_number: int = 0
) -> tuple[list[Mistake], list[Mistake]]:
    """Return the misses and the false boxes, worst first, and only the worst of each track."""
    truth = truth.ignoring(truth.heights < min_height_px)
    truth, results = without_ignored((truth, results), min_iou, min_height_px)
    is_missed, is_false = np.ones(len(truth), bool), np.ones(len(results), bool)
    for true_rows, rows in frame_rows(truth, results):
        true, found = assign(iou(truth.boxes[true_rows], results.boxes[rows]), min_iou)
        is_missed[true_rows[true]] = is_false[rows[found]] = False

    def ranked(table: BoxTable, weights: np.ndarray) -> Iterator[Mistake]:
        seen = set()
        for row in np.argsort(-weights, kind="stable"):
            if table.ids[row] < 0 or table.ids[row] not in seen:
                seen.add(table.ids[row])
                yield Mistake(weights[row], set_number, int(table.frames[row]), table.boxes[row])

    missed, false = truth[is_missed], results[is_false]
    return list(ranked(missed, areas(missed.boxes))), list(ranked(false, false.scores))


def mistake_figures(
    sets: Sequence[ScoredSet], min_iou: float, min_height_px: float, min_score: float = 0
) -> dict[str, Callable[[], Figure]]:
    """Return the means to draw each sheet. Sets whose pictures are not at hand are left out."""
    shown = [
        replace(one, results=one.results[one.results.scores >= min_score])
        for one in sets
        if one.recording or (one.images and all(path.is_file() for path in one.images))
    ]
    worst = [
        worst_mistakes(one.truth, one.results, min_iou, min_height_px, number)
        for number, one in enumerate(shown)
    ]
    figures: dict[str, Callable[[], Figure]] = {}
    titles = {"misses": "The largest missed vehicles", "false_boxes": "The surest false boxes"}
    for side, (name, title) in enumerate(titles.items()):
        pooled = sorted((one for pair in worst for one in pair[side]), key=lambda one: -one.weight)
        if pooled:
            figures[name] = partial(_sheet, shown, pooled[: ROWS * COLUMNS], title)
    return figures


def _sheet(sets: Sequence[ScoredSet], mistakes: list[Mistake], title: str) -> Figure:
    rows = -(-len(mistakes) // COLUMNS)
    figure = Figure(figsize=(3 * COLUMNS, 3 * rows + 0.5), layout="constrained")
    figure.suptitle(f"{title}. Labels are blue, and results orange.")
    pictures = [
        _pictures(one, {mistake.frame for mistake in mistakes if mistake.set_number == number})
        for number, one in enumerate(sets)
    ]
    for place, mistake in enumerate(mistakes, 1):
        name, pixels = pictures[mistake.set_number][mistake.frame]
        axes = figure.add_subplot(rows, COLUMNS, place, xticks=[], yticks=[])
        axes.set_title(name[-36:], fontsize="small", parse_math=False)
        if pixels.size:
            _draw(axes, grey(pixels), sets[mistake.set_number], mistake)
    return figure


def _pictures(one: ScoredSet, frames: set[int]) -> dict[int, tuple[str, np.ndarray]]:
    if one.images and all(one.images[frame].is_file() for frame in frames):
        return {frame: (one.images[frame].name, read_image(one.images[frame])) for frame in frames}
    assert one.recording
    # Labelled pictures that are not files are a video's frames, which CVAT numbers in their names.
    wanted = {frame_number(one.images[frame]) if one.images else frame: frame for frame in frames}
    recording = islice(open_frames(one.recording, topic=one.topic), max(wanted, default=-1) + 1)
    found = {wanted[n]: (f"frame {n}", f.pixels) for n, f in enumerate(recording) if n in wanted}
    if len(found) < len(frames):
        raise InputError(f"{one.recording} ends before frame {max(wanted)} of the labels")
    return found


def _draw(axes: Axes, pixels: np.ndarray, one: ScoredSet, mistake: Mistake) -> None:
    height, width = pixels.shape
    centre, size = (mistake.box[:2] + mistake.box[2:]) / 2, mistake.box[2:] - mistake.box[:2]
    side = np.minimum(max(CROP_SIDE_IN_BOXES * size.max(), MIN_CROP_PX), (width, height))
    start = np.clip(centre - side / 2, 0, (width, height) - side)
    x1, y1, x2, y2 = np.r_[start, np.ceil(start + side)].astype(int)
    crop = pixels[y1:y2, x1:x2]
    darkest, brightest = np.nanpercentile(crop, (0.5, 99.5))
    axes.imshow(crop, "gray", vmin=darkest, vmax=brightest, extent=(x1, x2, y2, y1))
    axes.autoscale(False)
    for table, colour in ((one.truth, TRUE_COLOUR), (one.results, FOUND_COLOUR)):
        here = table[table.frames == mistake.frame]
        for box, score, is_ignored in zip(here.boxes, here.scores, here.ignored, strict=True):
            outline = Rectangle(box[:2], *(box[2:] - box[:2]), fill=False, color=colour)
            is_shown = (box == mistake.box).all()
            outline.set(linewidth=2.5 if is_shown else 0.8, linestyle=":" if is_ignored else "-")
            axes.add_patch(outline)
            if table is one.results:
                axes.text(box[0], box[1], f"{score:.2f}", color=colour, va="bottom", clip_on=True)
