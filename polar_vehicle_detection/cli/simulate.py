"""`pvd simulate`"""

from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from polar_vehicle_detection.cli.options import (
    EXISTING_FILE,
    NEW_FOLDER,
    overwrite_option,
    workers_options,
)
from polar_vehicle_detection.cli.options.outputs import claim, keep_inputs
from polar_vehicle_detection.errors import InputError

if TYPE_CHECKING:
    from polar_vehicle_detection.runs.workers import Workers
    from polar_vehicle_detection.simulation.scene_settings import SceneSettings

STILLS_CHECKPOINT = "stills.checkpoint"
# All that --overwrite removes, so that the user's own files in the folder are safe.
PRODUCTS = (
    *("bag/bag*.mcap", "bag/metadata.yaml", f"masks/{'[0-9]' * 6}.png", "truth.csv", "scene.yaml"),
    *("lwir.yaml", "visible.yaml", "rig.yaml"),
    *("images/scene[0-9]*_[0-9].png", "masks/scene[0-9]*_[0-9].png", "images.json"),
    f"{STILLS_CHECKPOINT}/step-*",
)


@click.command()
@click.option("--out", required=True, type=NEW_FOLDER, help="The folder to write.")
@click.option(
    "--scene",
    "scenes",
    multiple=True,
    help="Start from `demo`, a clip such as `test/night-mast-0`, or each clip of a suite: `test`.",
)
@click.option("--settings", type=EXISTING_FILE, help="Start from a YAML file such as scene.yaml.")
@click.option(
    "--seed", "seeds", type=int, multiple=True, help="Draws the street, traffic and camera faults."
)
@click.option("--condition", help="day, night, overcast or crossover.")
@click.option("--platform", help="moving or static.")
@click.option("--scenery", help="street, or a field with vehicles distant, side-on or hidden.")
@click.option("--kind", help="The LWIR camera: polarimeter or thermal.")
@click.option("--duration-s", type=float, help="The length of the recording.")
@click.option("--rate-hz", type=float, help="The LWIR camera's frame rate.")
@click.option("--size", type=int, nargs=2, help="The LWIR camera's width and height.")
@click.option("--visible/--no-visible", default=None, help="Whether there is a visible camera.")
@click.option(
    "--stills",
    type=click.IntRange(min=1),
    help="In place of a bag, write a COCO set of this many LWIR frames, from many scenes.",
)
@workers_options
@overwrite_option
def command(
    out: Path,
    scenes: tuple[str, ...],
    seeds: tuple[int, ...],
    settings: Path | None,
    stills: int | None,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Render a street: a bag, the rig file that runs it, and the truth.

    --scene and --seed may be repeated. Several scenes are spread over workers, and each gets a
    folder inside --out. The same command again skips the scenes and stills that are finished.
    """
    from polar_vehicle_detection.io.yaml_file import read_yaml
    from polar_vehicle_detection.runs.folder_jobs import FolderJob, fill_folders, fill_once
    from polar_vehicle_detection.runs.workers import Workers

    if stills and (scenes or len(seeds) > 1):
        raise InputError("--stills draws its own scenes from one --seed, and takes no --scene")
    keep_inputs(out, (*PRODUCTS, *(f"*/{pattern}" for pattern in PRODUCTS)))
    changes = read_yaml(settings) if settings else {}
    changes |= {name: value for name, value in options.items() if value is not None}
    chosen, pool = _chosen_scenes(scenes, seeds, changes), Workers(workers, scheduler)
    first = next(iter(chosen.values()))
    if stills:
        recipe = f"{stills} {first.model_dump_json(exclude_unset=True)}"
        job = FolderJob(recipe, partial(_write_stills, first, stills, recipe, pool, overwrite))
        click.echo(f"{fill_once(out, job, overwrite)} are listed in {out / 'images.json'}")
    elif len(chosen) > 1 or workers or scheduler:
        jobs = {k: FolderJob(repr(s), partial(_write_scene, s)) for k, s in chosen.items()}
        fill_folders(out, jobs, pool, overwrite)
    else:
        _write_scene(first, claim(out, overwrite))
        click.echo(f"Wrote {out}. Try: pvd run {out / 'bag'} --rig {out / 'rig.yaml'} --out result")


def _chosen_scenes(
    names: tuple[str, ...], seeds: tuple[int, ...], changes: dict[str, Any]
) -> dict[str, "SceneSettings"]:
    """Return each named scene with each seed, by the name of its folder."""
    from polar_vehicle_detection.pipeline.rig.validation import validated
    from polar_vehicle_detection.simulation.scene_settings import SceneSettings
    from polar_vehicle_detection.simulation.suites import named_scenes

    starts = {key: s.model_dump() for name in names for key, s in named_scenes(name).items()}
    draws = {f"-seed-{seed}": {"seed": seed} for seed in seeds}
    return {
        name.replace("/", "-") + suffix: validated(SceneSettings, start | changes | draw)
        for (name, start), (suffix, draw) in product(
            (starts or {"scene": {}}).items(), (draws or {"": {}}).items()
        )
    }


def _write_scene(settings: "SceneSettings", out: Path) -> str:
    from polar_vehicle_detection.simulation.recording import write_recording

    _remove_products(out)
    write_recording(settings, out)
    return f"{settings.duration_s:g} s, {settings.condition}, {settings.platform}"


def _write_stills(
    base: "SceneSettings", count: int, recipe: str, workers: "Workers", afresh: bool, out: Path
) -> str:
    from polar_vehicle_detection.runs.checkpoint import Checkpoint
    from polar_vehicle_detection.simulation.stills import write_stills

    checkpoint = Checkpoint(out / STILLS_CHECKPOINT, recipe)
    if afresh or not checkpoint.is_begun:
        _remove_products(out)
    write_stills(base, count, out, workers, checkpoint)
    checkpoint.clear()
    return f"{count} frames"


def _remove_products(out: Path) -> None:
    for pattern in PRODUCTS:
        for path in out.glob(pattern):
            path.unlink()
    if (out / "bag").is_dir():
        (out / "bag").rmdir()
