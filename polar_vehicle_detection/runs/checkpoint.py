"""The finished steps of a long task, so that the same command resumes it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from tqdm import tqdm

from polar_vehicle_detection import __version__
from polar_vehicle_detection.atomic import save_arrays
from polar_vehicle_detection.runs.workers import Workers

Arrays = dict[str, np.ndarray]


def fingerprint(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Return what changes when any of the files does."""
    return [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]


def recipe_key(recipe: str) -> str:
    """Return a short name for all that decides a result."""
    return hashlib.sha256(f"{__version__} {recipe}".encode(errors="replace")).hexdigest()[:16]


class Checkpoint:
    """Keeps steps in `folder`, if there is one. Those of another `recipe` are not used."""

    def __init__(self, folder: Path | None = None, recipe: str = "") -> None:
        self._folder, self._key = folder, recipe_key(recipe)

    @property
    def is_begun(self) -> bool:
        return self._folder is not None and any(self._folder.glob(self.path("*").name))

    def step(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        if self._folder is None:
            return compute()
        if not self.path(name).exists():
            arrays = compute()
            self._folder.mkdir(exist_ok=True)
            save_arrays(self.path(name), arrays)
        with np.load(self.path(name)) as archive:
            return dict(archive)

    def steps(
        self, jobs: Mapping[str, Callable[[], Arrays]], workers: Workers, brief: bool = False
    ) -> Iterator[tuple[str, Arrays]]:
        """Yield independent steps as they end. A failure is raised once the others are kept."""
        left = {n: job for n, job in jobs.items() if not (self._folder and self.path(n).exists())}
        yield from ((name, self.step(name, job)) for name, job in jobs.items() if name not in left)
        errors = []
        for name, outcome in tqdm(workers.run(left, brief), total=len(left), disable=None):
            if isinstance(outcome, Exception):
                errors.append(outcome)
            else:
                yield name, self.step(name, outcome.copy)
        if errors:
            raise errors[0]

    def clear(self) -> None:
        if self._folder and self._folder.is_dir():
            for path in self._folder.glob("step-*.npz*"):
                path.unlink()
            if not any(self._folder.iterdir()):
                self._folder.rmdir()

    def path(self, name: str) -> Path:
        """Return the file of a step, for a caller that saves its own state there."""
        assert self._folder
        return self._folder / f"step-{self._key}-{name}.npz"
