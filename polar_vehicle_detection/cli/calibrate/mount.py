"""`pvd calibrate mount`: a camera's pitch and height, from the traffic that it sees."""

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
    """Estimate the first camera's pitch and height, and print its `mount` for the rig file.

    DETECTIONS is a CSV file, such as `pvd run` writes, of vehicles near and far on a flat road.
    """
    from tqdm import tqdm

    from polar_vehicle_detection.geometry.camera import Camera
    from polar_vehicle_detection.io.tables.results import read_detections
    from polar_vehicle_detection.pipeline.rig import load_rig
    from polar_vehicle_detection.runs.robot_files import completed_by_run
    from polar_vehicle_detection.tracking.mount_estimation import estimate_mount
    from polar_vehicle_detection.tracking.offline import track_all

    rig = completed_by_run(load_rig(rig_path), detections)
    static, camera = rig.platform == "static", primary_camera(rig, size)
    if camera.intrinsics is None:
        raise InputError(f"{rig_path}: the first camera needs camera_info, or focal_length_mm")
    frames = read_detections(detections, rig.cameras[rig.primary].rate_hz)
    found = (found for _, found in tqdm(frames, unit="frame", disable=None))
    results = track_all(rig.tracker, static, found, Camera())
    estimate = estimate_mount(results, camera.intrinsics, static, camera.mount)
    xyz_m = [round(value, 2) for value in estimate.mount.xyz_m]
    rpy_deg = [round(value, 2) for value in estimate.mount.rpy_deg]
    click.echo(
        f"# From {estimate.vehicles} vehicles. Standard deviations: pitch "
        f"{estimate.pitch_sigma_deg:.2f} degrees, height {estimate.height_sigma_m:.2f} m.\n"
        f"mount: {{xyz_m: {xyz_m}, rpy_deg: {rpy_deg}}}"
    )
