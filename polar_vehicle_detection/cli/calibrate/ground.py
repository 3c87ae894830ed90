"""`pvd calibrate ground`."""

from pathlib import Path

import click

from polar_vehicle_detection.cli.options import (
    EXISTING_FILE,
    NEW_FILE,
    overwrite_option,
    rig_option,
)
from polar_vehicle_detection.cli.options.outputs import claim

USUAL_CAR_M = 4.4


@click.command()
@click.argument("inputs", nargs=-1)
@rig_option
@click.option(
    "--points",
    type=EXISTING_FILE,
    help="A table of x_px, y_px and either x_m, y_m or latitude_deg, longitude_deg, in place of "
    "the rig's `road_points`.",
)
@click.option(
    "--seconds", default=60.0, type=click.FloatRange(1, 3600), help="How long to watch traffic."
)
@click.option(
    "--car-length-m",
    default=USUAL_CAR_M,
    type=click.FloatRange(2, 7),
    help="The usual car at this site.",
)
@click.option("--save", is_flag=True, help="Put the result into the rig file.")
@click.option("--out", default="ground.png", type=NEW_FILE, help="The picture with a metre grid.")
@overwrite_option
def command(
    inputs: tuple[str, ...],
    rig_path: Path,
    points: Path | None,
    seconds: float,
    car_length_m: float,
    save: bool,
    out: Path,
    overwrite: bool,
) -> None:
    """Find a fixed camera's focal length, mount and place on Earth, and print the rig's lines.

    INPUTS is an rtsp:// address, a picture, or a recording as for `pvd run`. Four or more points of
    the road, clicked with `pvd draw`, give an exact answer. Without any, the traffic gives a rough
    one. A lens that the rig has from `camera_info` or `focal_length_mm` is kept.
    """
    from polar_vehicle_detection.display.site import draw_grid
    from polar_vehicle_detection.io.calibration import ground
    from polar_vehicle_detection.io.frames.images import write_image
    from polar_vehicle_detection.io.yaml_file import yaml_text
    from polar_vehicle_detection.pipeline.looking import look_at, without_geometry
    from polar_vehicle_detection.pipeline.rig import load_rig
    from polar_vehicle_detection.pipeline.rig.cameras import camera_for_frame, load_camera
    from polar_vehicle_detection.site.calibration import points as from_points
    from polar_vehicle_detection.site.calibration.traffic import calibrate_from_traffic

    rig = without_geometry(load_rig(rig_path))
    pixels, places, on_earth = ground.road_points(points, rig.site)
    claim(out, overwrite)
    if not (points or len(pixels)):
        click.echo(f"There are no road points, so watching traffic for {seconds:g} s.", err=True)
    look = look_at(inputs, rig, None if points or len(pixels) else seconds)
    camera = rig.cameras[rig.primary]
    lens = camera_for_frame(camera, load_camera(camera), look.calibration, look.size).intrinsics
    if points or len(pixels):
        fit = from_points.calibrate_on_earth if on_earth else from_points.calibrate_from_points
        found, misfits_px = fit(pixels, places, look.size, lens)
        misfits = ", ".join(f"{misfit:.1f}" for misfit in misfits_px)
        notes = [f"From {len(pixels)} points, which it misses by {misfits} px."]
        if len(pixels) == from_points.MIN_POINTS:
            notes.append("Four points can hide a wrong one. Check the grid, or add two more.")
    else:
        found, vehicles = calibrate_from_traffic(look.tracks, look.size, lens, car_length_m)
        notes = [
            f"Rough: from {vehicles} vehicles, taking the usual car as {car_length_m:g} m long.",
            "Distances across the road may be out by a factor of two. Road points do far better.",
        ]
    assert found.camera.intrinsics is not None
    notes.append(f"The focal length is {found.camera.intrinsics.fx:.1f} px.")
    notes.append(f"Speeds are within {2 * found.speed_error:.1%}, 19 times in 20.")
    is_fixed = len(pixels) > 0 or car_length_m != USUAL_CAR_M
    lines = ground.rig_lines(found, rig.primary, lens is None, is_fixed)
    click.echo("".join(f"# {note}\n" for note in notes) + yaml_text(lines), nl=False)
    write_image(out, draw_grid(look.picture, found.camera, pixels))
    if save:
        ground.update_rig(rig_path, lines)
    done = f"Saved in {rig_path}" if save else f"Put these lines into {rig_path}, or pass --save"
    click.echo(f"{done}. Check the grid in {out}", err=True)
