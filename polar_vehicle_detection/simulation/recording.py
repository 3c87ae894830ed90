"""Write a scene as a bag, with the rig file that runs it and the truth that scores it."""

from pathlib import Path

from tqdm import tqdm

from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.io.bags.writer import BagWriter
from polar_vehicle_detection.io.calibration.lens import write_intrinsics
from polar_vehicle_detection.io.frames.images import write_image
from polar_vehicle_detection.io.tables.cells import seconds_text
from polar_vehicle_detection.io.tables.table import TableWriter
from polar_vehicle_detection.io.yaml_file import yaml_text
from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.simulator import LWIR, ODOMETRY, Simulator
from polar_vehicle_detection.simulation.truth import Truth, VehicleTruth

TRUTH_COLUMNS = (
    *("frame", "time_s", "id", "x1", "y1", "x2", "y2", "type", "x_m", "y_m", "z_m"),
    *("vx_mps", "vy_mps", "range_sigma_m", "length_m", "width_m", "height_m", "heading_rad"),
    *("full_x1", "full_y1", "full_x2", "full_y2", "occluded_share", "truncated", "moving", "hot"),
)


def write_recording(settings: SceneSettings, folder: Path) -> None:
    """Write `bag`, `rig.yaml` with its calibrations, `scene.yaml`, `truth.csv` and `masks`."""
    simulator = Simulator(settings)
    (folder / "masks").mkdir(parents=True, exist_ok=True)
    (folder / "scene.yaml").write_text(yaml_text(settings.model_dump(mode="json")))
    _write_rig(simulator, folder)
    frames = sum(name == LWIR for _, name in simulator.schedule())
    index = 0
    with (
        BagWriter(folder / "bag") as bag,
        TableWriter(folder / "truth.csv", TRUTH_COLUMNS) as table,
        tqdm(total=frames, unit="frame", disable=None) as progress,
    ):
        for name, item in simulator.items():
            if isinstance(item, Truth):
                start = (index, seconds_text(item.stamp_ns))
                table.write_rows((*start, *_cells(vehicle)) for vehicle in item.vehicles)
                write_image(folder / "masks" / f"{index:06d}.png", item.instances)
                index += 1
                progress.update()
            elif name == ODOMETRY:
                bag.write(name, item, "odom")
            else:
                lens = Calibration(item.stamp_ns, simulator.cameras[name].intrinsics)
                bag.write(f"{name}/camera_info", lens, f"{name}_optical_frame")
                bag.write(f"{name}/image_raw", item, f"{name}_optical_frame")


def _write_rig(simulator: Simulator, folder: Path) -> None:
    settings, cameras = simulator.settings, {}
    for name, camera in simulator.cameras.items():
        assert camera.intrinsics and camera.mount
        write_intrinsics(folder / f"{name}.yaml", camera.intrinsics)
        kind = settings.kind if name == LWIR else "visible"
        cameras[name] = {
            "kind": kind,
            "topic": f"/{name}/image_raw",
            **({"layout": list(settings.layout)} if kind == "polarimeter" else {}),
            "camera_info": f"{name}.yaml",
            "mount": camera.mount.model_dump(mode="json", exclude_none=True),
        }
    (folder / "rig.yaml").write_text(yaml_text({"platform": settings.platform, "cameras": cameras}))


def _cells(vehicle: VehicleTruth) -> list[object]:
    motion = (*vehicle.position_m, *vehicle.velocity_mps[:2], 0)  # the last is `range_sigma_m`
    # Adding zero turns -0.0 into 0.0.
    metric = [round(float(n), 4) + 0.0 for n in (*motion, *vehicle.size_m, vehicle.heading_rad)]
    states = (round(vehicle.occluded_share, 3), vehicle.truncated, vehicle.moving, vehicle.hot)
    return [vehicle.id, *vehicle.box, vehicle.type, *metric, *vehicle.full_box, *states]
