"""What is wrong with a rig, and with a sample of its frames."""

import logging
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from logging.handlers import BufferingHandler
from typing import Any, Literal, NamedTuple

import numpy as np

from polar_vehicle_detection.diagnosis.draft import clock_offsets_s
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Calibration, Mount
from polar_vehicle_detection.geometry.upright import quarter_turns
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.driver import Driver
from polar_vehicle_detection.pipeline.graph import cue_cameras, stages
from polar_vehicle_detection.pipeline.intake import FrameCheck
from polar_vehicle_detection.pipeline.offline import run_offline
from polar_vehicle_detection.pipeline.recording import Recording
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.rig.cameras import camera_for_frame, load_camera
from polar_vehicle_detection.pipeline.robot import Robot
from polar_vehicle_detection.pipeline.symptoms import SymptomWatch
from polar_vehicle_detection.pipeline.topics import Message
from polar_vehicle_detection.resources import PACKAGE
from polar_vehicle_detection.stamped import NS_PER_S, Frame

# Outside these ranges, a value is more likely to be in the wrong unit or axis than real.
HEIGHTS_M = (0.2, 50.0)
MAX_ROLL_DEG, MAX_UPWARDS_DEG = 30.0, 30.0
FIELDS_OF_VIEW_DEG = (2.0, 150.0)
GAP_INTERVALS = 1.8  # one lost frame doubles an interval, less the stamps' jitter
INSPECTED_FRAMES = 5  # a majority of these outvotes a freak frame


class Finding(NamedTuple):
    level: Literal["ok", "warning", "error"]
    subject: str
    text: str


def check_rig(rig: Rig, sources: Sequence[str], frame_count: int) -> Iterator[Finding]:
    """Without `sources`, the frames come from those cameras that have a driver."""
    logger, collector, said = logging.getLogger(PACKAGE), BufferingHandler(sys.maxsize), []
    logger.addHandler(collector)
    logger.propagate = False
    try:
        for finding in _findings(rig, sources, frame_count):
            said.append(finding.text)
            yield finding
    except InputError as error:
        # The trial run may stop at a fault that its camera's check has named already.
        if not any(text.endswith(str(error).split(": ")[-1]) for text in said):
            yield Finding("error", "rig", str(error))
    finally:
        logger.removeHandler(collector)
        logger.propagate = True
    for message in dict.fromkeys(record.getMessage() for record in collector.buffer):
        if not any(text in message for text in said):
            yield Finding("warning", "run", message)


def _findings(rig: Rig, sources: Sequence[str], frame_count: int) -> Iterator[Finding]:
    for stage in stages(rig):
        stage.start(rig)
    yield Finding("ok", "rig", f"{rig.platform}; {', '.join(s.name for s in stages(rig))}")
    recording = Recording(sources, rig) if sources else None
    sample, frames_left = list[Message](), frame_count
    for message in recording or ():
        sample.append(message)
        if not (frames_left := frames_left - (message[0] == topics.raw(rig.primary))):
            break
    robot = Robot(rig, quiet=True)
    for message in sample:
        robot.admit(*message)
    for name, camera in robot.rig.cameras.items():
        if camera.mount:
            yield from _mount(name, camera.mount)
        elif name == rig.primary:
            yield Finding("warning", name, _why_no_mount(robot, name))
        if not (sources or camera.driver):
            yield from _lens(rig, name, None, None)
            yield Finding("ok", name, "its frames are not checked, as no recording is given")
            continue
        try:
            own = sample if sources else _from_driver(rig, name, frame_count)
            yield from _camera(rig, name, own)
        except InputError as error:
            yield Finding("error", name, str(error))
    if recording:
        if robot.odometry_fault:
            yield Finding("error", topics.ODOMETRY, robot.odometry_fault)
        yield from _clocks(rig, recording, sample)
        yield from _trial_run(rig, sample)


def _why_no_mount(robot: Robot, name: str) -> str:
    if not robot.tree.links:
        return "with no `mount` or TF, range comes from height alone"
    frame = robot.rig.cameras[name].frame_id
    cause = (
        f"TF does not join its frame `{frame}` to `{robot.rig.base_frame}`"
        if frame
        else "its images name no TF frame"
    )
    return (
        f"{cause}, so range comes from height alone; give it a `mount`, "
        f"or set its `frame_id` to one of {', '.join(robot.tree.frames)}"
    )


def _from_driver(rig: Rig, name: str, frame_count: int) -> list[Message]:
    driver = Driver(rig.cameras[name], rig.silence_s)
    with closing(driver.frames_of_one_connection(threading.Event())) as frames:
        messages: list[Message] = [(topics.raw(name), one) for one in islice(frames, frame_count)]
    return [(topics.camera_info(name), Calibration(0, driver.lens)), *messages]


def _mount(name: str, mount: Mount) -> Iterator[Finding]:
    height_m, (roll_deg, pitch_deg, _) = mount.xyz_m[2], mount.rpy_deg
    if not HEIGHTS_M[0] <= height_m <= HEIGHTS_M[1]:
        text = f"its mount is {height_m:g} m high; give metres above the road"
        yield Finding("error" if height_m <= 0 else "warning", name, text)
    if abs((roll_deg + 45) % 90 - 45) > MAX_ROLL_DEG:
        text = f"its roll is {roll_deg:g} degrees; vehicles are found best near a multiple of 90"
        yield Finding("warning", name, text)
    elif quarter_turns(mount):
        text = f"its roll is {roll_deg:g} degrees, so its pictures are taken to be turned that far"
        yield Finding("warning", name, f"{text}; upright pictures have a roll of 0")
    if pitch_deg < -MAX_UPWARDS_DEG:
        yield Finding("warning", name, "it looks at the sky; positive pitch looks down")


def _lens(
    rig: Rig, name: str, calibration: Calibration | None, size: tuple[int, int] | None
) -> Iterator[Finding]:
    settings = rig.cameras[name]
    camera = load_camera(settings)
    lens = (camera_for_frame(settings, camera, calibration, size) if size else camera).intrinsics
    if lens and lens.size:
        field_deg = float(np.degrees(2 * np.arctan(lens.size[0] / 2 / lens.fx)))
        text = f"its lens sees {field_deg:.0f} degrees across"
        if FIELDS_OF_VIEW_DEG[0] < field_deg < FIELDS_OF_VIEW_DEG[1]:
            yield Finding("ok", name, text)
        else:
            yield Finding("warning", name, f"{text}; check the units of its focal length")
    elif lens is None and size:
        cause = ": its CameraInfo is uncalibrated" if calibration and not settings.driver else ""
        yield Finding("warning", name, f"it has no intrinsics{cause}")
    elif lens is None and not settings.has_lens:
        yield Finding("warning", name, "the rig gives no lens, so its driver must send CameraInfo")


def _camera(rig: Rig, name: str, sample: list[Message]) -> Iterator[Finding]:
    settings, items = rig.cameras[name], defaultdict[str, list[Any]](list)
    for topic, item in sample:
        items[topic].append(item)
    sent, check = items[topics.raw(name)], FrameCheck(settings)
    admitted = [check.admit(frame) for frame in sent]
    good = [(one, raw) for one, raw in zip(admitted, sent, strict=True) if one and not one.fault]
    faults = Counter(
        one.fault if one else raw.fault or "the frame is unreadable"
        for one, raw in zip(admitted, sent, strict=True)
    )
    for fault, count in faults.items():
        if fault:
            level: Any = "error" if 2 * count > len(sent) else "warning"
            yield Finding(level, name, f"in {count} of {len(sent)} frames, {fault}")
    if not good:
        if not any(2 * count > len(sent) for count in faults.values()):
            raise InputError("none of its frames can be judged" if sent else "it has no frames")
        return
    last = good[-1][0]
    yield Finding("ok", name, "{}x{} {} frames".format(*last.size, last.pixels.dtype))
    yield from _timing(name, sent)
    if repeats := sum(one.is_repeat for one, _ in good):
        yield Finding(
            "ok", name, f"{repeats} of {len(sent)} frames are copies, and are passed over"
        )
    symptoms = SymptomWatch(settings)
    chosen = good[:: max(len(good) // INSPECTED_FRAMES, 1)]
    found = Counter(symptoms.inspect(one.pixels, raw.pixels) for one, raw in chosen)
    if symptom := found.most_common(1)[0][0]:
        yield Finding("error", name, symptom)
    elif symptoms.road_fits:
        yield Finding("ok", name, "the road's polarisation fits the layout")
    yield from _lens(rig, name, next(reversed(items[topics.camera_info(name)]), None), last.size)


def _timing(name: str, frames: list[Frame]) -> Iterator[Finding]:
    intervals_s = np.diff([frame.stamp_ns for frame in frames]) / NS_PER_S
    if not len(intervals_s):
        return
    if (usual_s := np.median(intervals_s)) <= 0:
        raise InputError("its stamps do not advance")
    yield Finding("ok", name, f"{1 / usual_s:.1f} Hz")
    if gaps := np.count_nonzero(intervals_s > GAP_INTERVALS * usual_s):
        text = f"frames are missing in {gaps} places, for up to {intervals_s.max():.2f} s"
        yield Finding("warning", name, text)
    if late := np.count_nonzero(intervals_s <= 0):
        yield Finding("warning", name, f"{late} stamps repeat or run backwards")


def _clocks(rig: Rig, recording: Recording, sample: list[Message]) -> Iterator[Finding]:
    stamps_ns = ((topic, recording.time_ns(topic, item)) for topic, item in sample)
    offsets_s = clock_offsets_s(stamps_ns, topics.raw(rig.primary))
    for name in rig.cameras:
        if offset_s := offsets_s.get(topics.raw(name)):
            text = f"it is on another clock; add {offset_s:.2f} to its `time_offset_s`"
            yield Finding("error", name, text)
    for topic in offsets_s.keys() & {topics.ODOMETRY, topics.FIX}:
        text = f"it is on another clock; add {-offsets_s[topic]:.2f} to each `time_offset_s`"
        yield Finding("error", topic, text)


def _trial_run(rig: Rig, sample: list[Message]) -> Iterator[Finding]:
    cues: dict[str, str] = {topics.hypotheses(cue): cue for cue in cue_cameras(rig)}
    reasons = {cue: Counter[str]() for cue in cues.values()}
    used, ids, frames = Counter[str](), set(), 0
    for topic, item in run_offline(rig, sample, {*cues, topics.TRACKS}):
        if topic in cues:
            reasons[cues[topic]][item.blind_reason] += 1
        else:
            frames += 1
            used.update(item.live_cues)
            ids |= {track.id for track in item.tracks}
    for cue, why in reasons.items():
        if used[cue]:
            yield Finding("ok", f"{cue} cue", f"alive in {used[cue]} of {frames} frames")
        elif why[""]:
            yield Finding("warning", f"{cue} cue", "it can judge, but its results are not used")
        elif why:
            yield Finding("warning", f"{cue} cue", f"it abstains: {why.most_common(1)[0][0]}")
    yield Finding("ok", "run", f"{len(ids)} tracks in the first {frames} frames")
