"""The guards that keep earlier results."""

from pathlib import Path

from polar_vehicle_detection.errors import InputError

# In a folder of a batch, this says whether the result is finished.
PROGRESS_FILE = ".progress"


def claim_output(path: Path, overwrite: bool) -> Path:
    """Refuse a file or filled folder at `path` unless `overwrite`, and make its parent folder."""
    taken = any(path.iterdir()) if path.is_dir() else path.exists()
    if taken and not overwrite:
        raise InputError(f"{path} already exists; choose another place, or pass --overwrite")
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        (path / PROGRESS_FILE).unlink(missing_ok=True)
    return path
