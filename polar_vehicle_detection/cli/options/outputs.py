"""Claim a verb's outputs. Its inputs are found from its arguments, so that no verb can miss one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import click

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.outputs import claim_output, protect_inputs

RIG_PARAMETERS = ("rig", "rig_path")


def claim(out: Path, overwrite: bool, products: Iterable[str] = ()) -> Path:
    """Claim a file, or a folder in which the patterns `products` will be written."""
    keep_inputs(out, products)
    return claim_output(out, overwrite)


def keep_inputs(out: Path, products: Iterable[str] = ()) -> None:
    replaced = [path for one in products for path in out.glob(one)] if out.is_dir() else [out]
    protect_inputs(replaced, _inputs(click.get_current_context()))


def claim_model(out: Path, suffix: str, overwrite: bool) -> None:
    """Claim a model's file, and its card beside it."""
    if out.suffix != suffix:
        raise InputError(f"the model's name should end in {suffix}, unlike {out}")
    for path in (out, out.with_suffix(".md")):
        claim(path, overwrite)


def _inputs(context: click.Context) -> Iterator[Path]:
    for parameter in context.command.params:
        is_output = isinstance(parameter.type, click.Path) and not parameter.type.exists
        is_source = isinstance(parameter, click.Argument) or parameter.name == "unpolarised"
        for value in _flat(context.params.get(str(parameter.name))):
            if isinstance(value, Path) and not is_output:
                yield value
                if parameter.name in RIG_PARAMETERS:
                    yield from _files_of_rig(value)
            elif isinstance(value, str) and is_source:  # a path, CAMERA=PATH or LABELS=FRAMES
                parts = filter(None, (value, *value.split("=", 1)))
                yield from (Path(part).expanduser() for part in parts)


def _flat(value: object) -> Iterator[object]:
    if isinstance(value, tuple):
        yield from (inner for part in value for inner in _flat(part))
    else:
        yield value


def _files_of_rig(path: Path) -> Iterator[Path]:
    from polar_vehicle_detection.pipeline.rig import load_rig
    from polar_vehicle_detection.runs.batch import named_files

    with suppress(InputError):  # The verb reports a bad rig in its turn.
        yield from named_files(load_rig(path).model_dump())
