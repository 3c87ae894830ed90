"""`pvd train network`."""

from pathlib import Path

import click

from polar_vehicle_detection.cli.options import EXISTING_FILE, NEW_FILE, overwrite_option
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.outputs import claim_output

# For a plain camera's pictures any layout will do.
ANY_LAYOUT = (0, 135, 45, 90)


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--out", required=True, type=NEW_FILE, help="The .onnx file; its card goes beside it."
)
@click.option("--polar", is_flag=True, help="Train the small network that sees Q and U too.")
@click.option(
    "--rig", "rig_path", type=EXISTING_FILE, help="A rig whose first camera took the pictures."
)
@click.option(
    "--unpolarised",
    multiple=True,
    help="With --polar: more data, from a plain thermal camera, to be read as mosaics.",
)
@click.option(
    "--weight",
    "weights",
    multiple=True,
    type=click.FloatRange(0, min_open=True),
    help="Each set's share of the windows: one for each of DATA, then of --unpolarised.",
)
@click.option("--steps", default=6000, type=click.IntRange(1), help="Batches of 32 windows.")
@click.option("--seed", default=0, type=click.IntRange(0), help="For the windows and new layers.")
@click.option("--from-scratch", is_flag=True, help="Do not download ImageNet weights.")
@overwrite_option
def command(
    data: tuple[str, ...],
    out: Path,
    polar: bool,
    rig_path: Path | None,
    unpolarised: tuple[str, ...],
    weights: tuple[float, ...],
    steps: int,
    seed: int,
    from_scratch: bool,
    overwrite: bool,
) -> None:
    """Train a window network for vehicle or not and, where the labels give it, type.

    Each of DATA is a COCO file, LABELS=FRAMES (such as a VATIC dump and its video), or a folder
    with a folder of crops for each class. An eighth of each is held out, by recording. If
    training is interrupted, the same command resumes it.
    """
    names = (*data, *unpolarised)
    if weights and len(weights) != len(names):
        raise InputError(f"there are {len(names)} sets of data but {len(weights)} weights")
    if unpolarised and not polar:
        raise InputError("--unpolarised is for --polar; give a grey network such pictures as DATA")
    if out.suffix != ".onnx":
        raise InputError(f"the model's name should end in .onnx, unlike {out}")
    for path in (out, out.with_suffix(".md")):
        claim_output(path, overwrite)
    from polar_vehicle_detection.pipeline.cameras import CameraSettings
    from polar_vehicle_detection.pipeline.rig import load_rig
    from polar_vehicle_detection.training.window_network_model import Source, make_window_network
    from polar_vehicle_detection.training.window_scenes import read_scenes

    rig = load_rig(rig_path) if rig_path else None
    camera, stokes = (rig.cameras[rig.primary], rig.stokes) if rig else (None, None)
    as_mosaics = CameraSettings(kind="polarimeter", layout=ANY_LAYOUT)
    sources = []
    for index, (name, weight) in enumerate(zip(names, weights or [1.0] * len(names), strict=True)):
        is_plain = index >= len(data)
        scenes = read_scenes(name, as_mosaics if is_plain else camera, stokes)
        sources.append(Source("/".join(Path(name).parts[-2:]), scenes, weight, is_plain))
    view = "polar" if polar else "grey"
    table = make_window_network(sources, view, steps, out, seed, pretrained=not from_scratch)
    click.echo(f"{table}Wrote {out}")
