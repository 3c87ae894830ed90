"""`pvd train detector`."""

from pathlib import Path
from typing import Any

import click

from polar_vehicle_detection.cli.options import EXISTING_FILE
from polar_vehicle_detection.cli.options.networks import network_options, prepare_training
from polar_vehicle_detection.resources import MODELS


@click.command()
@network_options
@click.option("--steps", default=2000, type=click.IntRange(1), help="Batches of about 16 crops.")
@click.option(
    "--start",
    default=MODELS / "detector.onnx",
    show_default="the shipped one",
    type=EXISTING_FILE,
    help="The detector to fine-tune.",
)
@click.option("--from-imagenet", is_flag=True, help="Start from ImageNet's weights instead.")
def command(steps: int, seed: int, start: Path, from_imagenet: bool, **options: Any) -> None:
    """Train the whole-frame detector.

    Each of DATA is a COCO file, or LABELS=FRAMES (such as a VATIC dump and its video). A tenth of
    each is held out, by recording, to calibrate and measure the model. If training is
    interrupted, the same command resumes it.
    """
    sources, out = prepare_training(**options), options["out"]
    from polar_vehicle_detection.training.detector.model import make_detector

    score = make_detector(sources, steps, seed, out, None if from_imagenet else start)
    click.echo(f"Wrote {out}: AP50 {score:.3f} on the held-out pictures")
