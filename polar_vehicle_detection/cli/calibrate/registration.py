"""`pvd calibrate registration`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from polar_vehicle_detection.cli.options import EXISTING, EXISTING_FILE, NEW_FILE, overwrite_option
from polar_vehicle_detection.cli.options.outputs import claim
from polar_vehicle_detection.errors import InputError

if TYPE_CHECKING:
    import numpy as np

logger = logging.getLogger(__name__)


@click.command()
@click.argument("source", type=EXISTING)
@click.argument("primary", type=EXISTING)
@click.option(
    "--points",
    type=EXISTING_FILE,
    required=True,
    help="A table of source_x, source_y, primary_x, primary_y, in pixels: about a dozen rows.",
)
@click.option(
    "--out", type=NEW_FILE, required=True, help="The YAML file; the overlay goes beside it."
)
@click.option("--edges/--no-edges", default=True, help="Refine by aligning the pictures' edges.")
@click.option(
    "--topics", nargs=2, metavar="SOURCE PRIMARY", help="The two cameras, if they are in bags."
)
@overwrite_option
def command(
    source: Path,
    primary: Path,
    points: Path,
    out: Path,
    edges: bool,
    topics: tuple[str, str] | None,
    overwrite: bool,
) -> None:
    """Register another camera (SOURCE) to the rig's first camera (PRIMARY).

    Each is a picture of the same moment; of a folder, video or bag, the first frame is used.
    """
    import numpy as np

    from polar_vehicle_detection.geometry.registration import fit
    from polar_vehicle_detection.geometry.registration.edges import align_edges
    from polar_vehicle_detection.geometry.registration.overlay import draw_overlay
    from polar_vehicle_detection.io.calibration.registration import write_registration
    from polar_vehicle_detection.io.frames.images import write_image
    from polar_vehicle_detection.io.tables.table import read_table

    overlay_path = out.with_name(f"{out.stem}_overlay.png")
    claim(out, overwrite)
    claim(overlay_path, overwrite)
    pictures = list(map(_first_picture, (source, primary), topics or (None, None)))
    source_size, primary_size = ((picture.shape[1], picture.shape[0]) for picture in pictures)
    columns = ("source_x", "source_y", "primary_x", "primary_y")
    table = read_table(points, columns)
    pairs = table.numbers(*columns)
    for row, column in np.argwhere((pairs < -1) | (pairs > (*source_size, *primary_size))):
        width, height = (source_size, primary_size)[column // 2]
        raise InputError(
            f"{points}, line {table.lines[row]}: {columns[column]} is {pairs[row, column]:g}, "
            f"outside the {width}x{height} picture"
        )

    homography, used = fit.fit_points(pairs[:, :2], pairs[:, 2:], primary_size)
    if edges:
        alignment = align_edges(pictures[0], pictures[1], homography)
        click.echo(f"Edge agreement: {alignment.agreement:.2f}")
        both = fit.fit_points_and_edges(pairs[used, :2], pairs[used, 2:], alignment, primary_size)
        if both is None:
            logger.warning("the pictures' edges do not agree, so only the points were used")
        else:
            homography = both

    residuals = fit.residuals_px(homography, pairs[:, :2], pairs[:, 2:])
    for line, residual, is_used in zip(table.lines, residuals, used, strict=True):
        click.echo(f"line {line}: {residual:.1f} px" + ("" if is_used else " (left out)"))
    rms = np.sqrt(np.mean(residuals[used] ** 2))
    click.echo(f"RMS residual: {rms:.2f} px, on {used.sum()} of {len(used)} pairs")
    write_registration(out, homography, source_size, primary_size)
    write_image(overlay_path, draw_overlay(pictures[0], pictures[1], homography, pairs, used))
    click.echo(f"Look at {overlay_path}, then give the source camera `registration: {out.name}`.")


def _first_picture(path: Path, topic: str | None) -> "np.ndarray":
    import cv2
    import numpy as np

    from polar_vehicle_detection.io.frames.sources import open_frames

    frame = next(iter(open_frames(path, topic=topic)), None)
    if frame is None or min(frame.pixels.shape[:2]) < 32:
        raise InputError(f"the first frame of {path} is unreadable, or under 32 pixels across")
    pixels: np.ndarray = np.nan_to_num(frame.pixels.astype(np.float32), posinf=0, neginf=0)
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels[..., :3], cv2.COLOR_BGR2GRAY)
    # This filter cancels the 2x2 pattern of a polarimeter's mosaic, and moves no edge.
    taps = np.array([0.25, 0.5, 0.25])
    return cv2.sepFilter2D(pixels, -1, taps, taps)
