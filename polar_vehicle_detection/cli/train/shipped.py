"""`pvd train shipped`."""

import pkgutil
from pathlib import Path

import click

from polar_vehicle_detection.cli.options import EXISTING, NEW_FOLDER
from polar_vehicle_detection.training import recipes


@click.command()
@click.argument("name", type=click.Choice(list(recipes.RECIPES)))
@click.option("--data", required=True, type=EXISTING, help="The folder of the public data sets.")
@click.option("--work", required=True, type=NEW_FOLDER, help="For the model, and all made for it.")
@click.option("--trial", is_flag=True, help="Check the set-up: a few steps, on a few pictures.")
def command(name: str, data: Path, work: Path, trial: bool) -> None:
    """Rebuild a shipped model from the public data. If interrupted, the same command resumes."""
    from polar_vehicle_detection.training.recipes.job import Job

    recipe = pkgutil.resolve_name(f"{recipes.__name__}.{recipes.RECIPES[name]}")
    job = Job(data, work / "trial" if trial else work, trial)
    job.work.mkdir(parents=True, exist_ok=True)
    click.echo(f"Wrote {recipe(job)}")
