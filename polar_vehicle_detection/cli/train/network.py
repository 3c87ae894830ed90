"""`pvd train network`."""

from typing import Any

import click

from polar_vehicle_detection.cli.options.networks import network_options, prepare_training
from polar_vehicle_detection.errors import InputError


@click.command()
@network_options
@click.option("--polar", is_flag=True, help="Train the small network that sees Q and U too.")
@click.option(
    "--unpolarised",
    multiple=True,
    help="With --polar: more data, from a plain thermal camera, to be read as mosaics. "
    "Their weights follow those of DATA.",
)
@click.option("--steps", default=6000, type=click.IntRange(1), help="Batches of 32 windows.")
@click.option("--from-scratch", is_flag=True, help="Do not download ImageNet weights.")
def command(polar: bool, steps: int, seed: int, from_scratch: bool, **options: Any) -> None:
    """Train a window network for vehicle or not and, where the labels give it, type.

    Each of DATA is a COCO file, LABELS=FRAMES (such as a VATIC dump and its video), or a folder
    with a folder of crops for each class. An eighth of each is held out, by recording. If
    training is interrupted, the same command resumes it.
    """
    if options["unpolarised"] and not polar:
        raise InputError("--unpolarised is for --polar; give a grey network such pictures as DATA")
    sources, out = prepare_training(**options), options["out"]
    from polar_vehicle_detection.training.windows.model import make_window_network

    view = "polar" if polar else "grey"
    table = make_window_network(sources, view, steps, out, seed, pretrained=not from_scratch)
    click.echo(f"{table}Wrote {out}")
