"""`pvd train`: a file for each kind of model."""

import click

from polar_vehicle_detection.cli.train import cue, detector, network, shipped
from polar_vehicle_detection.cli.train.descriptors import command_for
from polar_vehicle_detection.recognition.descriptors import DESCRIPTORS


class _Methods(click.Group):
    """An import path, `module:Class`, names a user's own descriptor."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return command_for(cmd_name) if ":" in cmd_name else super().get_command(ctx, cmd_name)


@click.group(
    cls=_Methods,
    commands={
        "cue": cue.command,
        "detector": detector.command,
        "network": network.command,
        "shipped": shipped.command,
    },
)
def command() -> None:
    """Train a model on your own labelled pictures.

    For a descriptor of your own, give its import path as the command: `module:Class`.
    """


for method in DESCRIPTORS:
    command.add_command(command_for(method))
