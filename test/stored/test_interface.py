"""Every command, option and rig key of a release is still there, with each of its choices.

`test_docs.py` runs that release's examples, which are kept in `manual.md`.
"""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

import click

from polar_vehicle_detection.cli.main import pvd
from polar_vehicle_detection.pipeline.rig import Rig

RELEASED = json.loads((Path(__file__).parent / "0.1.0/interface.json").read_text())


def options(command, path):
    for option in command.params:
        for name in (*option.opts, *option.secondary_opts):
            if name.startswith("-"):
                yield f"{path} {name}"
                yield from (f"{path} {name} {one}" for one in getattr(option.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from options(command.get_command(context, name), f"{path} {name}")


def keys(annotation, path):
    if get_origin(annotation) is Literal:
        yield from (f"{path}: {choice}" for choice in get_args(annotation))
    for inner in get_args(annotation):
        yield from keys(inner, path)
    for name, field in getattr(annotation, "model_fields", {}).items():
        yield f"{path}/{name}"
        yield from keys(field.annotation, f"{path}/{name}")


def test_every_released_option_is_kept():
    assert not set(RELEASED["options"]) - set(options(pvd, "pvd"))


def test_every_released_rig_key_is_kept():
    assert not set(RELEASED["keys"]) - set(keys(Rig, ""))
