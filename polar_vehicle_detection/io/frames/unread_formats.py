"""Files that cameras' own programs save, and that are not read. FFmpeg would misread some."""

from pathlib import Path

from polar_vehicle_detection.errors import InputError

BY_START = {
    b"FFF\0": "a FLIR radiometric recording",
    b"\xed\xfe\0\0": "a NorPix StreamPix sequence",
    b"\x89HDF": "an HDF5 file",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "a gzip archive",
    b"#ROSBAG": "a bag whose name does not end in .bag",
    b"\x89MCAP": "a bag whose name does not end in .mcap",
}
BY_SUFFIX = {
    **dict.fromkeys((".seq", ".csq", ".fff", ".ats", ".sfmov", ".ptw"), BY_START[b"FFF\0"]),
    **dict.fromkeys((".raw", ".bin", ".dat", ".yuv", ".y16"), "raw pixels that state no size"),
    **dict.fromkeys((".txt", ".csv", ".json", ".yaml", ".yml", ".md"), "text"),
    ".ravi": "an Optris radiometric video",
    ".irb": "an InfraTec recording",
    ".is2": "a Fluke radiometric picture",
    ".mat": "a MATLAB file",
    ".svo": "a Stereolabs recording",
}


def refuse_unread_format(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(16)
    kind = next((kind for magic, kind in BY_START.items() if start.startswith(magic)), None)
    if kind := kind or BY_SUFFIX.get(path.suffix.lower()):
        raise InputError(
            f"{path} is {kind}, a format that is not read. Give a bag, a video, or a folder of "
            "pictures; a camera's own program can export its frames as 16-bit TIFF or PNG"
        )
