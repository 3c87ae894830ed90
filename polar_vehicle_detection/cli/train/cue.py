"""`pvd train cue`."""

from pathlib import Path
from typing import Any

import click

from polar_vehicle_detection.cli.options import EXISTING_FILE
from polar_vehicle_detection.cli.options.networks import network_options, prepare_training


@click.command()
@network_options
@click.option("--cue", default="polar", type=click.Choice(["polar", "thermal"]), help="Which cue.")
@click.option("--steps", default=1500, type=click.IntRange(1), help="Batches of 8 crops.")
@click.option("--start", type=EXISTING_FILE, help="The model to fine-tune, if not the shipped one.")
def command(cue: str, steps: int, seed: int, start: Path | None, **options: Any) -> None:
    """Fine-tune the polarimetric or the thermal cue.

    Each of DATA is a COCO file, or LABELS=FRAMES (such as a VATIC dump and its video). Say whether
    it is --real or --simulated, unless its COCO file does. A fifth of each is held out, by
    recording. If training is interrupted, the same command resumes it.
    """
    sources, out = prepare_training(**options, must_be_stated=True), options["out"]
    from polar_vehicle_detection.training.cues.model import make_cue

    table = make_cue(cue, sources, start, steps, seed, out)
    click.echo(f"{table}Wrote {out}. Name it in the rig as `{cue}_hypotheses: {{model: ...}}`")
