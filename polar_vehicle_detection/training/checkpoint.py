"""The finished steps of a long training, so that the same command resumes it."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from polar_vehicle_detection.recognition.window_svm import save_arrays

Arrays = dict[str, np.ndarray]


def fingerprint(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Return what changes when any of the files does."""
    return [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]


class Checkpoint:
    """Keeps steps in `folder`, if there is one. Those of another `recipe` are not used."""

    def __init__(self, folder: Path | None = None, recipe: str = "") -> None:
        self._folder = folder
        self._key = hashlib.sha256(recipe.encode(errors="replace")).hexdigest()[:16]

    def step(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        if self._folder is None:
            return compute()
        path = self._folder / f"step-{self._key}-{name}.npz"
        if not path.exists():
            arrays = compute()
            self._folder.mkdir(exist_ok=True)
            save_arrays(path, arrays)
        with np.load(path) as archive:
            return dict(archive)

    def clear(self) -> None:
        if self._folder and self._folder.is_dir():
            for path in self._folder.glob("step-*.npz*"):
                path.unlink()
            if not any(self._folder.iterdir()):
                self._folder.rmdir()
