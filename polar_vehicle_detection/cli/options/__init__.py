"""Options that several verbs share."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.outputs import claim_output

EXISTING = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an earlier result.")
rig_option = click.option(
    "--rig", "rig_path", required=True, type=EXISTING_FILE, help="The rig file."
)


def stacked(*decorators: Callable[..., Any]) -> Callable[..., Any]:
    """Join click's decorators into one, which lists them in the order given."""
    return lambda command: reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


workers_options = stacked(
    click.option(
        "--workers",
        type=click.IntRange(1, 1024),
        help="Local Dask workers; 1 needs no Dask. By default, long work gets one for each core.",
    ),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Use your own Dask cluster, such as tcp://host:8786."
    ),
)


def claim_model(out: Path, suffix: str, overwrite: bool) -> None:
    """Claim a model's file, and its card beside it."""
    if out.suffix != suffix:
        raise InputError(f"the model's name should end in {suffix}, unlike {out}")
    for path in (out, out.with_suffix(".md")):
        claim_output(path, overwrite)
