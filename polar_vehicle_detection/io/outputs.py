"""The guard that keeps earlier results."""

from pathlib import Path

from polar_vehicle_detection.errors import InputError


def claim_output(path: Path, overwrite: bool) -> Path:
    """Refuse a file or filled folder at `path` unless `overwrite`, and make its parent folder."""
    taken = any(path.iterdir()) if path.is_dir() else path.exists()
    if taken and not overwrite:
        raise InputError(f"{path} already exists; choose another place, or pass --overwrite")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
