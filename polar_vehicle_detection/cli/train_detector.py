"""`pvd train detector`."""

from pathlib import Path

import click

from polar_vehicle_detection.cli.options import EXISTING_FILE, NEW_FILE, overwrite_option
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.outputs import claim_output
from polar_vehicle_detection.resources import MODELS


@click.command()
@click.argument("labels", nargs=-1, required=True, type=EXISTING_FILE)
@click.option(
    "--out", required=True, type=NEW_FILE, help="The .onnx file; its card goes beside it."
)
@click.option(
    "--weight",
    "weights",
    multiple=True,
    type=click.FloatRange(0, min_open=True),
    help="Each set's share of the crops; give one for each of LABELS, or none for equal shares.",
)
@click.option("--steps", default=2000, type=click.IntRange(1), help="Batches of about 16 crops.")
@click.option("--seed", default=0, type=click.IntRange(0), help="For the crops and the new layers.")
@click.option(
    "--start",
    default=MODELS / "detector.onnx",
    show_default="the shipped one",
    type=EXISTING_FILE,
    help="The detector to fine-tune.",
)
@click.option("--from-imagenet", is_flag=True, help="Start from ImageNet's weights instead.")
@overwrite_option
def command(
    labels: tuple[Path, ...],
    out: Path,
    weights: tuple[float, ...],
    steps: int,
    seed: int,
    start: Path,
    from_imagenet: bool,
    overwrite: bool,
) -> None:
    """Train the whole-frame detector on LABELS, which are COCO files.

    A tenth of each set is held out, to calibrate and measure the model. If training is
    interrupted, the same command resumes it.
    """
    if weights and len(weights) != len(labels):
        raise InputError(f"there are {len(labels)} sets of labels but {len(weights)} weights")
    if out.suffix != ".onnx":
        raise InputError(f"the model's name should end in .onnx, unlike {out}")
    for path in (out, out.with_suffix(".md")):
        claim_output(path, overwrite)
    from polar_vehicle_detection.training.detector_model import make_detector

    weights = weights or (1.0,) * len(labels)
    score = make_detector(labels, weights, steps, seed, out, None if from_imagenet else start)
    click.echo(f"Wrote {out}: AP50 {score:.3f} on the held-out pictures")
