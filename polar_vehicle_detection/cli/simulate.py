"""`pvd simulate`"""

from pathlib import Path
from typing import Any

import click

from polar_vehicle_detection.cli.options import EXISTING_FILE, NEW_FOLDER, overwrite_option
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.outputs import claim_output

# All that --overwrite removes, so that the user's own files in the folder are safe.
PRODUCTS = (
    *("bag/bag*.mcap", "bag/metadata.yaml", f"masks/{'[0-9]' * 6}.png", "truth.csv", "scene.yaml"),
    *("lwir.yaml", "visible.yaml", "rig.yaml"),
    *("images/scene[0-9]*_[0-9].png", "masks/scene[0-9]*_[0-9].png", "images.json"),
)


@click.command()
@click.option("--out", required=True, type=NEW_FOLDER, help="The folder to write.")
@click.option("--scene", help="Start from `demo`, or a suite's clip such as `test/night-mast-0`.")
@click.option("--settings", type=EXISTING_FILE, help="Start from a YAML file such as scene.yaml.")
@click.option("--seed", type=int, help="Draws the street, the traffic and the camera's faults.")
@click.option("--condition", help="day, night, overcast or crossover.")
@click.option("--platform", help="moving or static.")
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
@overwrite_option
def command(
    out: Path,
    scene: str | None,
    settings: Path | None,
    stills: int | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Render a street: a bag, the rig file that runs it, and the truth."""
    from polar_vehicle_detection.io.yaml_file import read_yaml
    from polar_vehicle_detection.pipeline.validation import validated
    from polar_vehicle_detection.simulation.recording import write_recording
    from polar_vehicle_detection.simulation.scene_settings import SceneSettings
    from polar_vehicle_detection.simulation.stills import write_stills
    from polar_vehicle_detection.simulation.suites import named_scene

    if stills and scene:
        raise InputError("--stills draws its own scenes, so it does not go with --scene")
    content = named_scene(scene).model_dump() if scene else {}
    content |= read_yaml(settings) if settings else {}
    content |= {name: value for name, value in options.items() if value is not None}
    chosen = validated(SceneSettings, content, Path())

    claim_output(out, overwrite)
    for pattern in PRODUCTS:
        for path in out.glob(pattern):
            path.unlink()
    if (out / "bag").is_dir():
        (out / "bag").rmdir()
    if stills:
        write_stills(chosen, stills, out)
        click.echo(f"Wrote {stills} frames, listed in {out / 'images.json'}")
    else:
        write_recording(chosen, out)
        click.echo(f"Wrote {out}. Try: pvd run {out / 'bag'} --rig {out / 'rig.yaml'} --out result")
