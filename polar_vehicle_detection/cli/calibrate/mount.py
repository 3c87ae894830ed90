"""`pvd calibrate mount`: a camera's height, pitch and roll, from the traffic that it sees."""

import math
from dataclasses import replace
from pathlib import Path

import click

from polar_vehicle_detection.cli.options import EXISTING_FILE, rig_option
from polar_vehicle_detection.cli.track import primary_camera, size_option
from polar_vehicle_detection.errors import InputError


@click.command()
@click.argument("detections", type=EXISTING_FILE)
@rig_option
@size_option
def command(detections: Path, rig_path: Path, size: tuple[int, int] | None) -> None:
    """Estimate the first camera's height, pitch and roll, and print its `mount` for the rig file.

    DETECTIONS is a CSV file, such as `pvd run` writes, of vehicles near and far on a flat road.
    """
    from tqdm import tqdm

    from polar_vehicle_detection.io.tables.results import read_detections
    from polar_vehicle_detection.pipeline.rig import load_rig
    from polar_vehicle_detection.runs.robot_files import completed_by_run
    from polar_vehicle_detection.tracking.offline import estimate_mount, track_all

    rig = completed_by_run(load_rig(rig_path), detections)
    static, camera = rig.platform == "static", primary_camera(rig, size)
    if camera.intrinsics is None:
        raise InputError(f"{rig_path}: the first camera needs camera_info, or focal_length_mm")
    rate_hz = rig.cameras[rig.primary].rate_hz
    frames = read_detections(detections, rate_hz, image_size=camera.intrinsics.size)
    found = (
        replace(found, image_size=size) for _, found in tqdm(frames, unit="frame", disable=None)
    )
    results = track_all(rig.tracker, static, found, camera)
    estimate = estimate_mount(results, camera.mount)
    height_sigma_m, pitch_sigma_rad = estimate.covariance.diagonal() ** 0.5
    xyz_m = [round(value, 2) for value in estimate.mount.xyz_m]
    rpy_deg = [round(value, 2) for value in estimate.mount.rpy_deg]
    click.echo(
        f"# From {estimate.vehicles} vehicles. Standard deviations: pitch "
        f"{math.degrees(pitch_sigma_rad):.2f} degrees, height {height_sigma_m:.2f} m.\n"
        f"mount: {{xyz_m: {xyz_m}, rpy_deg: {rpy_deg}}}"
    )
