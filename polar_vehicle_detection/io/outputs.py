"""The guards that keep inputs and earlier results."""

from collections.abc import Iterable
from pathlib import Path

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io import BAG_SUFFIXES, IMAGE_SUFFIXES

# In a folder of a batch, this says whether the result is finished.
PROGRESS_FILE = ".progress"
# These may be read as part of a folder of frames, or of a bag's. Other files there are not inputs.
PARTS_OF_FOLDERS = (*IMAGE_SUFFIXES, *BAG_SUFFIXES, ".npz", "metadata.yaml")


def claim_output(path: Path, overwrite: bool) -> Path:
    """Refuse a file or filled folder at `path` unless `overwrite`, and make its parent folder."""
    taken = any(path.iterdir()) if path.is_dir() else path.exists()
    if taken and not overwrite:
        raise InputError(f"{path} already exists; choose another place, or pass --overwrite")
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        (path / PROGRESS_FILE).unlink(missing_ok=True)
    return path


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to replace a file or folder that is an input, holds one, or is part of one.

    Files are compared by identity, so a link or another spelling of the path hides nothing.
    """
    existing = [path for path in inputs if path.exists()]
    holders = {_identity(place): path for path in existing for place in _with_parents(path)}
    folders = {_identity(path): path for path in existing if path.is_dir()}
    for output in filter(Path.exists, outputs):
        clash = holders.get(_identity(output))
        if output.is_file() and output.resolve().name.lower().endswith(PARTS_OF_FOLDERS):
            parents = (output.absolute().parent, output.resolve().parent)
            clash = clash or next(filter(None, (folders.get(_identity(p)) for p in parents)), None)
        if clash:
            raise InputError(
                f"writing {output} would replace the input {clash}; choose another place"
            )


def _with_parents(path: Path) -> list[Path]:
    return [path, *path.resolve().parents]


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
