"""Which processes a rig needs. The launch files and `pvd live` both start what this returns."""

import importlib.util
import shlex
from pathlib import Path
from typing import Any

from scipy.spatial.transform import Rotation

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.frames import raised
from polar_vehicle_detection.io.outputs import claim_output, protect_inputs
from polar_vehicle_detection.nodes.launch.plan import (
    ALL_STAGES,
    DRIVER,
    RECORDER,
    REPLAY,
    RVIZ,
    STAGE_GROUP,
    VISION,
    Options,
    Process,
)
from polar_vehicle_detection.pipeline.driver import Driver
from polar_vehicle_detection.pipeline.graph import stages
from polar_vehicle_detection.pipeline.recording import Recording, title_of
from polar_vehicle_detection.pipeline.rig import Rig, load_rig
from polar_vehicle_detection.pipeline.robot import Robot
from polar_vehicle_detection.resources import CONFIG, PACKAGE
from polar_vehicle_detection.runs.batch import named_files
from polar_vehicle_detection.runs.folder import PRODUCTS, check_replaceable


def plan_processes(options: Options) -> list[Process]:
    """Check all that can be checked first, so that a fault is told once and not by every node."""
    rig = load_rig(options.rig, options.platform)
    for stage in stages(rig):
        stage.start(rig)
    recording = Recording(options.sources, rig) if options.sources else None
    described = recording.described_rig() if recording else Robot(rig, quiet=True).rig
    clock = {"use_sim_time": options.use_sim_time}
    shared = {"rig": str(options.rig.absolute()), "platform": rig.platform, **clock}
    shared["lockstep"] = options.lockstep
    names = [ALL_STAGES] if options.single_process else [stage.name for stage in stages(rig)]
    processes = [Process(PACKAGE, name, name, shared, restarts=True) for name in names]
    if not (options.sources or options.use_sim_time):  # Simulated time means that a bag is played.
        processes += _drivers(rig, shared, options.only)
    if rig.publish_tf:
        processes += _camera_frames(rig, described)
    processes = _chosen(processes, options.only)
    if options.single_process and options.process_per_node:
        raise InputError("choose either `single_process` or `process_per_node`")
    grouped = tuple(one.name for one in processes if one.executable in names)
    if len(grouped) > 1 and not options.process_per_node:
        group = Process(PACKAGE, STAGE_GROUP, STAGE_GROUP, shared, grouped, restarts=True)
        processes = [group, *(one for one in processes if one.name not in grouped)]
    if options.vision_msgs:
        check_vision_msgs()
        processes.append(Process(PACKAGE, VISION, VISION, shared, restarts=True))
    primary = rig.cameras[rig.primary]
    if recording and recording.times_are_guessed and primary.has_lens:
        raise InputError(
            "the recording has no times, on which speeds depend; set rate_hz in the rig"
        )
    if options.out:
        inputs = [
            *(recording.paths if recording else []),
            Path(options.rig),
            *named_files(rig.model_dump()),
        ]
        protect_inputs((path for one in PRODUCTS for path in options.out.glob(one)), inputs)
        out = claim_output(options.out, options.overwrite).absolute()
        check_replaceable(out, recording.paths if recording else [])
        saving = {"out": str(out), "overwrite": options.overwrite}
        if options.sources:
            saving |= {"title": title_of(options.sources), "replay": True}
        processes.append(Process(PACKAGE, RECORDER, RECORDER, shared | saving))
    if options.sources:
        processes.append(Process(PACKAGE, REPLAY, REPLAY, shared | _playing(options)))
    if options.rviz:
        view = ("-d", str(CONFIG / "tracks.rviz"), "-f", described.base_frame)
        processes.append(Process("rviz2", "rviz2", RVIZ, clock, view))
    return processes


def check_vision_msgs() -> None:
    if importlib.util.find_spec("vision_msgs") is None:
        raise InputError("vision_msgs is not installed: `apt install ros-$ROS_DISTRO-vision-msgs`")


def _chosen(processes: list[Process], only: str) -> list[Process]:
    wanted, names = only.replace(",", " ").split(), [process.name for process in processes]
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"this rig has no `{unknown[0]}` node, only {', '.join(names)}")
    return [process for process in processes if process.name in (wanted or names)]


def _drivers(rig: Rig, shared: dict[str, Any], only: str) -> list[Process]:
    drivers = []
    for name, camera in rig.cameras.items():
        if camera.driver:
            if not only or f"{name}_driver" in only:  # Another host need not have its library.
                Driver(camera, rig.silence_s)
            parameters = shared | {"camera": name}
            drivers.append(Process(PACKAGE, DRIVER, f"{name}_driver", parameters, restarts=True))
    return drivers


def _playing(options: Options) -> dict[str, Any]:
    if not 0 < options.rate < float("inf"):
        raise InputError(f"`rate` should be above 0, not {options.rate:g}")
    return {
        "input": shlex.join(options.sources),
        "rate": float(options.rate),
        "loop": options.loop,
        "wait_for_graph": True,
        "wait_for_recorder": options.out is not None,
        "clock": options.use_sim_time,
        "use_sim_time": False,
    }


def _camera_frames(rig: Rig, described: Rig) -> list[Process]:
    publishers = []
    for name, camera in rig.cameras.items():
        if camera.mount:
            pose = raised(-(described.base_height_m or 0)) @ camera.mount.base_from_optical()
            numbers = (*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat())
            keys = ("x", "y", "z", "qx", "qy", "qz", "qw")
            values = {key: f"{number:.9f}" for key, number in zip(keys, numbers, strict=True)}
            values |= {"frame-id": described.base_frame, "child-frame-id": rig.optical_frame(name)}
            words = tuple(word for key, value in values.items() for word in (f"--{key}", value))
            publishers.append(
                Process("tf2_ros", "static_transform_publisher", f"{name}_mount", arguments=words)
            )
    return publishers
