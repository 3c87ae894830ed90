"""A first rig file, from what a bag holds."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.bags.reader import BagReader
from polar_vehicle_detection.io.messages.decoding import CAMERA_INFO, FIX, IMAGE_TYPES, ODOMETRY
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.pairing import CLOCK_FAULT_NS
from polar_vehicle_detection.pipeline.recording import tf_topics
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.robot import Robot
from polar_vehicle_detection.pipeline.symptoms import layouts_that_fit
from polar_vehicle_detection.polarimetry import inspection
from polar_vehicle_detection.stamped import NS_PER_S, Frame

# In the order in which they make a good primary camera.
CAMERA_NAMES = {"polarimeter": "lwir", "thermal": "thermal", "visible": "visible"}
THERMAL_WORDS = re.compile(r"therm|lwir|boson|lepton|tau2|(?<![a-z])ir(?![a-z])", re.IGNORECASE)
NOT_CAMERAS = re.compile(r"depth|disparity|mask|overlay|debug", re.IGNORECASE)
FIRST_ITEMS = 200  # a few seconds of a bag, which show its clocks


@dataclass(frozen=True)
class _Camera:
    topic: str
    frame: Frame
    kind: str
    reason: str


def draft_rig(path: Path, layout: tuple[int, ...] | None) -> str:
    bag = BagReader(path)
    cameras = [
        _Camera(topic, frame, *guess_kind(topic, frame.pixels))
        for topic in _held(bag, *IMAGE_TYPES)
        if (frame := _first_frame(bag, topic))
    ]
    if not cameras:
        raise InputError(f"{path} has no readable images; its topics are {', '.join(bag.topics)}")
    # Of one kind, a camera's own, deep and uncompressed frames are the best.
    cameras.sort(
        key=lambda one: (
            list(CAMERA_NAMES).index(one.kind),
            -one.frame.pixels.itemsize,
            one.topic.endswith(topics.COMPRESSED),
        )
    )
    chosen: dict[str, _Camera] = {}
    for camera in [one for one in cameras if not NOT_CAMERAS.search(one.topic)] or cameras:
        chosen.setdefault(camera.kind, camera)
    if layout and "polarimeter" not in chosen:
        # A mosaic does not show in unpolarised light.
        first = chosen.pop(next(iter(chosen)))
        chosen = {
            "polarimeter": replace(first, kind="polarimeter", reason="a layout is given")
        } | chosen
    images = [camera.topic for camera in chosen.values()]
    first_items = islice(bag.items(images), FIRST_ITEMS)
    offsets_s = clock_offsets_s(((topic, one.stamp_ns) for topic, one in first_items), images[0])
    lines = [
        "# A draft. docs/rig-file.md lists every key.",
        "platform: moving  # or `static`, for a mast or a tripod",
        "cameras:",
    ]
    robot, odometry_topics = _robot(bag, chosen)
    for camera in chosen.values():
        lines.append(f"  {CAMERA_NAMES[camera.kind]}:")
        keys = _camera_lines(bag, camera, layout, offsets_s.get(camera.topic, 0))
        lines += [f"    {line}" for line in (*keys, *_mount_lines(robot, camera))]
    lines += [
        f"  # Not used: {json.dumps(camera.topic)}"
        for camera in cameras
        if camera.topic not in images
    ]
    lines += _platform_lines(robot)
    for key, names in (("odometry_topic", odometry_topics), ("fix_topic", _held(bag, FIX))):
        for number, topic in enumerate(names):
            lines.append(f"{'# ' if number else ''}{key}: {json.dumps(topic)}")
    return "\n".join(lines) + "\n"


def _held(bag: BagReader, *types: str) -> list[str]:
    return [name for name, topic in bag.topics.items() if topic.type in types and topic.count]


def _first_frame(bag: BagReader, topic: str) -> Frame | None:
    frames = (item for _, item in islice(bag.items([topic]), FIRST_ITEMS))
    return next((one for one in frames if isinstance(one, Frame) and one.pixels.size), None)


def guess_kind(topic: str, pixels: np.ndarray) -> tuple[str, str]:
    if pixels.ndim == 2 and "polar" in topic.lower():
        return "polarimeter", "its topic is named so"
    # In 8 bits, such a pattern is more often a colour filter's, or a readout's.
    if pixels.ndim == 2 and pixels.itemsize > 1 and inspection.is_mosaic(pixels):
        return "polarimeter", "its frames are a 2x2 mosaic"
    if THERMAL_WORDS.search(topic):
        return "thermal", "its topic is named so"
    if pixels.ndim == 3 and np.ptp(pixels[..., :3], axis=2).any():
        return "visible", "its frames are in colour"
    if pixels.itemsize > 1:
        return "thermal", "its frames are grey, with over 8 bits"
    return "visible", "its frames are 8-bit grey, as other kinds' can be"


def clock_offsets_s(stamps_ns: Iterable[tuple[str, int]], primary: str) -> dict[str, float]:
    """Return what to add to topics on another clock. Neighbours in a bag are of about one time."""
    primary_ns, behind_ns = None, defaultdict[str, list[int]](list)
    for topic, stamp_ns in stamps_ns:
        if topic == primary:
            primary_ns = stamp_ns
        elif primary_ns is not None:
            behind_ns[topic].append(primary_ns - stamp_ns)
    usual_ns = {topic: float(np.median(values)) for topic, values in behind_ns.items()}
    return {topic: ns / NS_PER_S for topic, ns in usual_ns.items() if abs(ns) > CLOCK_FAULT_NS}


def layout_lines(mosaic: np.ndarray, layout: tuple[int, ...] | None) -> Iterator[str]:
    if layout:
        yield f"layout: {list(layout)}"
        return
    yield "# Required: the analysers' angles, from the camera's data sheet."
    if inspection.is_mosaic(mosaic) and (fitting := layouts_that_fit(mosaic)):
        yield f"# If the picture's bottom is a road in long-wave infrared, it is {fitting}."
    yield "# layout: [?, ?, ?, ?]"


def _camera_lines(
    bag: BagReader, camera: _Camera, layout: tuple[int, ...] | None, offset_s: float
) -> Iterator[str]:
    pixels = camera.frame.pixels
    yield f"kind: {camera.kind}  # a guess: {camera.reason}"
    yield "topic: {}  # {}x{} {}".format(json.dumps(camera.topic), *camera.frame.size, pixels.dtype)
    if camera.kind == "polarimeter":
        yield from layout_lines(pixels, layout)
    if offset_s:
        yield f"time_offset_s: {offset_s:.2f}  # its clock is not the first camera's; refine this"
    info = topics.info_beside(camera.topic)
    calibrations = bag.items({info} & set(_held(bag, CAMERA_INFO)))
    sent = [item for _, item in islice(calibrations, 1)]
    if any(getattr(item, "intrinsics", None) for item in sent):
        yield f"# Its lens comes from {json.dumps(info)}."
    else:
        if sent:
            yield f"# The camera is uncalibrated: the matrix in {json.dumps(info)} is all zeros."
        else:
            yield "# The bag has no lens for it."
        yield "# For 3D, give its calibration file, or the two sizes."
        yield f"# camera_info: {CAMERA_NAMES[camera.kind]}.yaml"
        yield "# focal_length_mm: 13"
        yield "# sensor_width_mm: 10.88"


def _robot(bag: BagReader, cameras: dict[str, _Camera]) -> tuple[Robot, list[str]]:
    """Return what the bag says of its robot, and its odometry topics, the believable ones first."""
    # A layout has no bearing on frames, but a polarimeter must have one.
    settings: dict[str, Any] = {CAMERA_NAMES[kind]: {"kind": kind} for kind in cameras}
    settings.get(CAMERA_NAMES["polarimeter"], {})["layout"] = [0, 45, 135, 90]
    known: list[topics.Message] = []
    for name, topic in tf_topics(bag).items():
        first = islice(bag.items([name]), None if topic == topics.TF_STATIC else FIRST_ITEMS)
        known += [(topic, item) for _, item in first]
    known += [(topics.raw(CAMERA_NAMES[kind]), one.frame) for kind, one in cameras.items()]
    robots = {}
    for name in _held(bag, ODOMETRY) or [""]:
        robot = robots[name] = Robot(Rig.model_validate({"cameras": settings}), quiet=True)
        samples = [(topics.ODOMETRY, item) for _, item in islice(bag.items([name]), FIRST_ITEMS)]
        for message in known + samples:
            robot.admit(*message)
    names = sorted(robots, key=lambda name: bool(robots[name].odometry_fault))
    return robots[names[0]], list(filter(None, names))


def _mount_lines(robot: Robot, camera: _Camera) -> Iterator[str]:
    frame = json.dumps(camera.frame.frame_id)
    if mount := robot.rig.cameras[CAMERA_NAMES[camera.kind]].mount:
        xyz_m, rpy_deg = (np.round(values, 3).tolist() for values in (mount.xyz_m, mount.rpy_deg))
        yield f"# TF gives the mount of {frame}: xyz_m {xyz_m}, rpy_deg {rpy_deg}."
        return
    if robot.tree.links:
        yield f"# TF does not join its images' frame, {frame}, to the base. Set `frame_id`, or:"
    yield "# mount: {xyz_m: [0, 0, 1.65], rpy_deg: [0, 0, 0]}  # measure it: z is above the road"


def _platform_lines(robot: Robot) -> Iterator[str]:
    rig = robot.rig
    if rig.base_frame in robot.tree:
        yield f"base_frame: {json.dumps(rig.base_frame)}"
        if robot.height_sigma_m:
            yield "# base_height_m: 0.3  # above the road, which TF does not tell"
    if robot.odometry_fault:
        yield f"# As it stands, {robot.odometry_fault}."
