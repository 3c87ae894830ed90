"""`pvd calibrate`: each subcommand lives in `calibrate_<name>.py`."""

import importlib

import click

SUBJECTS: list[str] = ["mount", "polarimeter", "registration"]


@click.group()
def command() -> None:
    """Calibrate a camera from your own recordings."""


for subject in SUBJECTS:
    command.add_command(importlib.import_module(f"{__name__}_{subject}").command, subject)
