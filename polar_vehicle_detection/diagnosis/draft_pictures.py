"""A first rig file for a folder of pictures or a video."""

from itertools import islice
from pathlib import Path

from polar_vehicle_detection.diagnosis.draft import (
    CAMERA_NAMES,
    FIRST_ITEMS,
    guess_kind,
    layout_lines,
)
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.frames.sources import open_frames
from polar_vehicle_detection.pipeline.frame_faults import are_bytes_swapped


def draft_rig_for_pictures(path: Path, layout: tuple[int, ...] | None) -> str:
    frames = open_frames(path)
    frame = next((one for one in islice(frames, FIRST_ITEMS) if one.pixels.size), None)
    if frame is None:
        raise InputError(f"{path} has no readable picture among its first {FIRST_ITEMS}")
    is_swapped = are_bytes_swapped(frame.pixels)
    pixels = frame.pixels.byteswap() if is_swapped else frame.pixels
    kind, reason = guess_kind("/".join(path.absolute().parts[-2:]), pixels)
    kind, reason = ("polarimeter", "a layout is given") if layout else (kind, reason)
    keys = [f"kind: {kind}  # a guess: {reason.replace('topic', 'path')}"]
    keys += layout_lines(pixels, layout) if kind == "polarimeter" else []
    keys += ["byte_order: swapped  # its pixels make a picture only so"] if is_swapped else []
    if frames.times_are_guessed:
        keys += ["# The recording has no times. Tracks get speeds only if you give its rate."]
        keys += ["# rate_hz: 30"]
    keys += [
        "# For 3D, give the lens of its {}x{} frames: a calibration file, or the two sizes.".format(
            *frame.size
        ),
        f"# camera_info: {CAMERA_NAMES[kind]}.yaml",
        "# focal_length_mm: 13",
        "# sensor_width_mm: 10.88",
        "# mount: {xyz_m: [0, 0, 1.65], rpy_deg: [0, 0, 0]}  # measure it: z is above the road",
    ]
    lines = [
        "# A draft. docs/rig-file.md lists every key.",
        "platform: moving  # or `static`, for a mast or a tripod",
        "cameras:",
        f"  {CAMERA_NAMES[kind]}:",
        *(f"    {key}" for key in keys),
    ]
    return "\n".join(lines) + "\n"
