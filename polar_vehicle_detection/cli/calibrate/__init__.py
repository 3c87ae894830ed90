"""`pvd calibrate`: a file for each subcommand."""

import click

from polar_vehicle_detection.cli.calibrate import ground, mount, polarimeter, registration


@click.group(
    commands={
        "ground": ground.command,
        "mount": mount.command,
        "polarimeter": polarimeter.command,
        "registration": registration.command,
    }
)
def command() -> None:
    """Calibrate a camera from your own recordings."""
