"""`pvd windows`: look at descriptors and window classifiers."""

from pathlib import Path
from typing import Any

import click

from polar_vehicle_detection.cli.options import (
    EXISTING_FILE,
    NEW_FILE,
    NEW_FOLDER,
    overwrite_option,
)
from polar_vehicle_detection.cli.options.outputs import claim
from polar_vehicle_detection.cli.options.windows import (
    SOURCES_HELP,
    make_descriptor,
    open_sources,
    set_option,
    source_options,
    task_option,
)
from polar_vehicle_detection.errors import InputError

PLOTTED_WINDOWS = 2000  # more points only hide one another


@click.group()
def command() -> None:
    """Export a window classifier's scores, or plot a descriptor."""


@command.command(epilog=SOURCES_HELP)
@click.argument("model", type=EXISTING_FILE)
@source_options
@click.option("--out", required=True, type=NEW_FILE, help="The CSV file.")
@click.option("--sliding", is_flag=True, help="Score all the thesis's sliding windows instead.")
@overwrite_option
def score(model: Path, out: Path, sliding: bool, overwrite: bool, **sources: Any) -> None:
    """Score the labelled windows of SOURCES, for `pvd evaluate windows` or `types`."""
    from polar_vehicle_detection.recognition.windows.models import load_window_model
    from polar_vehicle_detection.training.windows.scores import every_window, write_window_scores

    classifier, readers = load_window_model(model), open_sources(**sources)
    batches = (every_window(batch) if sliding else batch for read in readers for batch in read())
    count = write_window_scores(claim(out, overwrite), classifier, batches)
    click.echo(f"Wrote {count} windows to {out}")


@command.command(epilog=SOURCES_HELP)
@click.argument("method")
@source_options
@click.option("--out", required=True, type=NEW_FOLDER, help="For pca.png and pairs.png.")
@task_option
@set_option
@overwrite_option
def plot(
    method: str, out: Path, task: str, changes: tuple[str], overwrite: bool, **sources: Any
) -> None:
    """Plot the principal components, and pairs of values, of the descriptor METHOD."""
    import numpy as np

    from polar_vehicle_detection.evaluation.descriptor_plots import pair_plot, pca_plot
    from polar_vehicle_detection.runs.checkpoint import Checkpoint
    from polar_vehicle_detection.training.svm.fit import Examples, balanced_sample
    from polar_vehicle_detection.training.svm.model import CLASSES, described_windows

    descriptor, readers = make_descriptor(method, changes), open_sources(**sources)
    claim(out, overwrite, ("pca.png", "pairs.png"))
    windows = described_windows(descriptor, readers, task, Checkpoint())
    rows = balanced_sample(windows["classes"], PLOTTED_WINDOWS)
    features, classes = windows["features"][rows], windows["classes"][rows]
    if not np.ptp(features, axis=0).any():
        raise InputError(f"{method} gives every window the same values")
    scaled = Examples(features, classes, classes, descriptor.mixed_units).scaled()
    labels = np.take(CLASSES[task], classes)
    out.mkdir(exist_ok=True)
    pca_plot(scaled, labels).savefig(out / "pca.png", dpi=120)
    pair_plot(features, labels).savefig(out / "pairs.png", dpi=120)
    click.echo(f"Wrote pca.png and pairs.png in {out}")
