"""Options that several verbs share."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from polar_vehicle_detection.resources import TEACHER
from polar_vehicle_detection.runs.locks import reserved


class _Output(click.Path):
    """A path that no other command may write to, until this one ends."""

    def convert(self, value: Any, param: Any, ctx: click.Context | None) -> Any:
        path: Any = super().convert(value, param, ctx)
        if ctx:
            ctx.with_resource(reserved(path))
        return path


EXISTING = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = _Output(dir_okay=False, path_type=Path)
NEW_FOLDER = _Output(file_okay=False, path_type=Path)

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


class _DetectorFile(click.Path):
    def convert(self, value: Any, param: Any, ctx: click.Context | None) -> Any:
        return super().convert(TEACHER if value == "teacher" else value, param, ctx)


model_option = click.option(
    "--model",
    type=_DetectorFile(exists=True, dir_okay=False, path_type=Path),
    help="A detector from `pvd train detector`, or the slow `teacher`, in place of the rig's.",
)
topic_option = click.option("--topic", help="Which camera of a bag to read, if it has several.")
