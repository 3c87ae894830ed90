"""`pvd evaluate`: score results against truth."""

import json
import math
from collections.abc import Callable
from functools import wraps
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from polar_vehicle_detection.cli.options import (
    EXISTING,
    EXISTING_FILE,
    NEW_FOLDER,
    overwrite_option,
    stacked,
    topic_option,
)
from polar_vehicle_detection.cli.options.outputs import claim

if TYPE_CHECKING:
    from polar_vehicle_detection.evaluation.reports import Report
    from polar_vehicle_detection.evaluation.sets import ScoredSet

SCORES_VERSION = 1
PLOTS = (
    *("precision_recall", "confusion", "pixel_roc", "window_roc", "misses", "false_boxes"),
    *("hota", "range", "velocity", "consistency"),
)
selection_options = stacked(
    click.option(
        "--first-frame", type=int, default=0, help="The truth's number for the results' frame 0."
    ),
    click.option(
        "--span",
        type=(click.IntRange(0), click.IntRange(0)),
        metavar="FIRST LAST",
        help="Score only these of the results' frames.",
    ),
    click.option(
        "--vehicle",
        "vehicle_classes",
        multiple=True,
        metavar="CLASS",
        help="Another class that counts as a vehicle. May be repeated.",
    ),
)
box_options = stacked(
    click.argument("files", nargs=-1, required=True, type=EXISTING, metavar="RESULTS TRUTH..."),
    click.option(
        "--iou",
        type=click.FloatRange(0, 1, min_open=True),
        default=0.5,
        help="The overlap that makes a match.",
    ),
    selection_options,
    click.option(
        "--trust-labels", is_flag=True, help="Skip the checks that the labels fit the results."
    ),
    click.option(
        "--pictures",
        type=EXISTING,
        multiple=True,
        help="The recording, once for each pair, if the truth lacks its pictures. With --out, the "
        "worst mistakes are drawn on them.",
    ),
    topic_option,
)


def published(measure: Callable[..., "Report"]) -> Callable[..., None]:
    """Print the scores that a command returns as YAML, and with --out save them and the plots."""

    @click.option("--out", type=NEW_FOLDER, help="A folder for scores.json and the plots.")
    @overwrite_option
    @wraps(measure)
    def publish(out: Path | None, overwrite: bool, **options: Any) -> None:
        from polar_vehicle_detection.io.yaml_file import yaml_text

        if out:
            claim(out, overwrite, ["scores.json", *(f"{name}.png" for name in PLOTS)])
        report = measure(**options)
        click.echo(yaml_text(_rounded(report.scores, 4), compact=False), nl=False)
        if out:
            out.mkdir(exist_ok=True)
            scores = {"version": SCORES_VERSION, **_rounded(report.scores, 8)}
            (out / "scores.json").write_text(json.dumps(scores, indent=2) + "\n", encoding="utf-8")
            for name in PLOTS:  # an earlier result's plot must not pass for this one's
                (out / f"{name}.png").unlink(missing_ok=True)
            for name, draw in report.figures.items():
                draw().savefig(out / f"{name}.png", dpi=120)

    return publish


@click.group()
def command() -> None:
    """Score results against COCO, CVAT, Label Studio, YOLO, VATIC, KITTI or CSV truth."""


@command.command()
@box_options
@click.option(
    "--min-height-px",
    type=click.FloatRange(0),
    default=20.0,
    help="Lower true boxes, and lower unmatched detections, are ignored.",
)
@published
def detections(iou: float, min_height_px: float, **sets: Any) -> "Report":
    """Average precision, F and types. Further pairs of files are pooled."""
    from polar_vehicle_detection.evaluation.reports import detections_report

    return detections_report(_sets(**sets), iou, min_height_px)


@command.command()
@box_options
@click.option(
    "--min-height-px",
    type=click.FloatRange(0),
    help="Lower unmatched boxes are ignored.  [default: 25 for KITTI, else 0]",
)
@click.option(
    "--max-range-m",
    type=click.FloatRange(0, min_open=True),
    default=math.inf,
    help="Positions are scored out to this true range.",
)
@click.option(
    "--camera-xy-m",
    type=(float, float),
    default=(0.0, 0.0),
    help="Where the camera is in the base frame, as in the rig's mount.",
)
@click.option(
    "--poses",
    type=EXISTING_FILE,
    multiple=True,
    help="TUM poses, once for each pair, to turn true positions into velocities over the ground.",
)
@click.option("--report", "page", type=EXISTING_FILE, help="Add the scores to this report.html.")
@published
def tracks(
    files: tuple[Path, ...],
    iou: float,
    min_height_px: float | None,
    max_range_m: float,
    camera_xy_m: tuple[float, float],
    poses: tuple[Path, ...],
    page: Path | None,
    **selection: Any,
) -> "Report":
    """HOTA, IDF1, F, and errors of range and velocity. Further pairs of files are pooled."""
    from polar_vehicle_detection.display.report_scores import add_scores
    from polar_vehicle_detection.evaluation.reports import tracks_report
    from polar_vehicle_detection.io.tables.poses import read_poses

    sets, paths = _sets(files, **selection), [read_poses(path) for path in poses]
    report = tracks_report(sets, iou, min_height_px, max_range_m, camera_xy_m, paths)
    if page:
        add_scores(page, _rounded(report.scores, 4), ", ".join(f.name for f in files[1::2]))
    return report


@command.command()
@click.argument("masks", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("truth", type=EXISTING)
@selection_options
@published
def pixels(masks: Path, truth: Path, **selection: Any) -> "Report":
    """Pixel rates and ROC of a cue's masks, against boxes or a folder of true masks."""
    from polar_vehicle_detection.evaluation.reports import pixels_report
    from polar_vehicle_detection.evaluation.sets import Selection

    return pixels_report(masks, truth, Selection(**selection))


@command.command()
@click.argument("table", type=EXISTING_FILE)
@published
def windows(table: Path) -> "Report":
    """ROC of a window classifier, from a table with the columns truth (1 or 0) and score."""
    from polar_vehicle_detection.evaluation.reports import windows_report

    return windows_report(table)


@command.command()
@click.argument("table", type=EXISTING_FILE)
@published
def types(table: Path) -> "Report":
    """Confusion matrix, from a table with the columns truth and type."""
    from polar_vehicle_detection.evaluation.reports import types_report

    return types_report(table)


def _sets(
    files: tuple[Path, ...], pictures: tuple[Path, ...], **selection: Any
) -> list["ScoredSet"]:
    from polar_vehicle_detection.evaluation.sets import Selection, load_set

    if len(files) % 2:
        raise click.UsageError("give files in pairs: the results, then their truth")
    if pictures and 2 * len(pictures) != len(files):
        raise click.UsageError("give --pictures once for each pair of files, or not at all")
    return [
        load_set(results, truth, Selection(pictures=recording, **selection))
        for results, truth, recording in zip_longest(files[::2], files[1::2], pictures)
    ]


def _rounded(value: Any, digits: int) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(part, digits) for key, part in value.items()}
    if isinstance(value, float):
        return float(f"{value:.{digits}g}") if math.isfinite(value) else None
    return value
