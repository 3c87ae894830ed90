"""`pvd stokes`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from polar_vehicle_detection.cli.options import (
    EXISTING,
    EXISTING_FILE,
    overwrite_option,
    topic_option,
)
from polar_vehicle_detection.cli.options.outputs import claim
from polar_vehicle_detection.errors import InputError

if TYPE_CHECKING:
    from polar_vehicle_detection.polarimetry import StokesImages
    from polar_vehicle_detection.polarimetry.settings import Format
    from polar_vehicle_detection.stamped import Frame

FILE_SUFFIXES = (".npz", ".png")
IMAGES_PER_FRAME = {"mosaic": 1, "angles": 4, "stokes": 3}


@click.command()
@click.argument("raw", type=EXISTING, nargs=-1, required=True)
@click.option("--layout", help="The 2x2 cell, row by row: 90,45,135,0 for Sony's sensors.")
@click.option("--format", type=click.Choice(list(IMAGES_PER_FRAME)), default="mosaic")
@click.option("--calibration", type=EXISTING_FILE, help="From `pvd calibrate polarimeter`.")
@click.option("--method", type=click.Choice(["adaptive", "thesis"]), default="adaptive")
@click.option("--balance", is_flag=True, help="Even out uncalibrated analysers, as `pvd run` does.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    required=True,
    help="F.npz for arrays, F.png for pictures with legends, or a folder for many frames.",
)
@click.option("--pictures", is_flag=True, help="Fill a folder with pictures, not arrays.")
@click.option("--plain", is_flag=True, help="Pictures are false colour alone, at the frame's size.")
@topic_option
@click.option(
    "--byte-order",
    type=click.Choice(["stated", "swapped"]),
    default="stated",
    help="`swapped` if 16-bit frames have their bytes the wrong way round.",
)
@overwrite_option
def command(
    raw: tuple[Path, ...],
    layout: str | None,
    format: "Format",
    calibration: Path | None,
    method: Literal["adaptive", "thesis"],
    balance: bool,
    out: Path,
    pictures: bool,
    plain: bool,
    topic: str | None,
    byte_order: str,
    overwrite: bool,
) -> None:
    """Turn a polarimeter's frames into I, Q, U, DoLP and AoLP.

    RAW is an image, a folder, a video or a bag. With --format angles (0, 45, 90 and 135 degrees,
    unless --layout gives another order) or stokes (I, Q, U), give one RAW for each image, or files
    that hold them all.
    """
    from tqdm import tqdm

    from polar_vehicle_detection.io.calibration.polarimeter import read_polarimeter_calibration
    from polar_vehicle_detection.pipeline.frame_faults import are_bytes_swapped, in_byte_order
    from polar_vehicle_detection.polarimetry import StokesImages
    from polar_vehicle_detection.polarimetry.stage import StokesSettings, StokesStage

    settings = StokesSettings(method=method, balance_analysers=balance)
    measured = read_polarimeter_calibration(calibration) if calibration else None
    stage = StokesStage(settings, layout, measured, format, warm_up=False)
    count, frames = _open(raw, format, stage.layout, topic)
    one_file = out.suffix.lower() in FILE_SUFFIXES
    if one_file and count > 1:
        raise InputError(f"{raw[0]} has {count} frames, so --out must be a folder, not {out}")
    if not one_file and count == 1 and out.suffix and not out.is_dir():
        raise InputError(f"--out ends in .npz or .png, or is a folder; {out} is neither")
    suffix, used = ".png" if pictures else ".npz", set()
    # Beside mosaics, the arrays of an earlier run are not inputs.
    claim(out, overwrite, [f"*{suffix}"] if pictures or format != "mosaic" else [])
    progress = tqdm(frames, total=count, unit="frame", disable=True if count == 1 else None)
    for index, frame in enumerate(progress):
        if not frame.pixels.size:
            continue  # the reader has said why
        try:
            pixels = in_byte_order(frame.pixels, byte_order)
            if are_bytes_swapped(pixels):
                raise InputError("its bytes are the wrong way round; change --byte-order")
            result = stage.process(replace(frame, pixels=pixels))
        except InputError as error:
            raise InputError(f"{frame.file_name or raw[0]}: {error}") from None
        stem = Path(frame.file_name).stem or f"{index:06}"
        stem = f"{stem}-{index:06}" if stem in used else stem
        used.add(stem)
        images = StokesImages(**vars(result), unit=stage.unit)
        _write(out if one_file else out / (stem + suffix), images, plain)
    click.echo(f"Wrote {len(used)} of {count} frame(s) to {out}")


def _open(
    paths: tuple[Path, ...], format: "Format", layout: tuple[int, ...], topic: str | None
) -> tuple[int, Iterator["Frame"]]:
    from polar_vehicle_detection.io.frames.polarimeter import open_polarimeter_frames, stack_images

    if len(paths) == 1:
        frames = open_polarimeter_frames(paths[0], format, layout=layout, topic=topic)
        return len(frames), iter(frames)
    if len(paths) != IMAGES_PER_FRAME[format]:
        raise InputError(
            f"{len(paths)} inputs do not fit --format {format}: give one file or folder, four "
            "with --format angles, or three with --format stokes"
        )
    sources = [open_polarimeter_frames(path, "mosaic") for path in paths]
    counts = [len(source) for source in sources]
    if len(set(counts)) > 1:
        raise InputError(f"the inputs must have the same number of frames, not {counts}")
    return counts[0], (
        replace(group[0], pixels=stack_images([frame.pixels for frame in group], len(paths)))
        for group in zip(*sources, strict=True)
    )


def _write(path: Path, stokes: "StokesImages", plain: bool) -> None:
    import cv2
    import numpy as np

    from polar_vehicle_detection.io.frames.images import write_image
    from polar_vehicle_detection.polarimetry import pictures

    path.parent.mkdir(exist_ok=True)
    if path.suffix.lower() == ".png":
        write_image(path, pictures.false_color(stokes) if plain else stokes.draw())
        return
    planes: dict[str, Any] = {name: getattr(stokes, name) for name in ("i", "q", "u", "valid")}
    planes |= {"dolp": stokes.dolp, "aolp": stokes.aolp}
    noise = cv2.resize(stokes.noise, stokes.size, interpolation=cv2.INTER_NEAREST)
    with path.open("wb") as file:
        np.savez(file, version=1, **planes, noise=noise)
