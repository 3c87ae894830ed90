"""Limits on what is read, each far above real use, so that a wrong file is refused quickly."""

from pathlib import Path

from polar_vehicle_detection.errors import InputError

MAX_FRAME_PIXELS = 64_000_000
MAX_YAML_BYTES = 1_000_000
MAX_YAML_DEPTH = 32
MAX_YAML_VALUES = 200_000
MAX_TABLE_BYTES = 500_000_000
MAX_RECORD_BYTES = 1_000_000_000
MAX_UNZIPPED_BYTES = 4_000_000_000


def check_frame_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_FRAME_PIXELS:
        raise InputError(
            f"the frame is {width}x{height}; it must have 1 to {MAX_FRAME_PIXELS:,} pixels"
        )


def read_text(path: Path, max_bytes: int) -> str:
    """Return a UTF-8 file's text, with every kind of line end as a newline."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None
