"""`pvd train`: each subcommand lives in `train_<name>.py`."""

import importlib

import click

METHODS = [
    "detector",
]


@click.group()
def command() -> None:
    """Train a model on your own labelled pictures."""


for method in METHODS:
    command.add_command(importlib.import_module(f"{__name__}_{method}").command, method)
