"""Jobs that each fill a folder. A hidden file there says what is being made, and if it is whole."""

import logging
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.outputs import PROGRESS_FILE, claim_output
from polar_vehicle_detection.runs.checkpoint import recipe_key
from polar_vehicle_detection.runs.workers import Workers

logger = logging.getLogger(__name__)


class FolderJob(NamedTuple):
    recipe: str  # all that decides the result
    fill: Callable[[Path], object]  # returns what sums the result up, in one line


def fill_folders(
    out: Path, jobs: Mapping[str, FolderJob], workers: Workers, overwrite: bool
) -> None:
    """Fill a folder in `out` for each job that is not finished, and print a line for each."""
    left, failed = {}, []
    for name, job in jobs.items():
        folder = out.absolute() / name
        if not overwrite and (result := _progress(folder).get(recipe_key(job.recipe))):
            print(f"{name}: {result}, from an earlier run")
        else:
            left[name] = partial(fill_once, folder, job, overwrite)
    for name, outcome in tqdm(workers.run(left), total=len(left), disable=None):
        if isinstance(outcome, str) and not (out / name).is_dir():
            outcome = InputError(f"its worker does not share the folder {out} with this machine")
        if isinstance(outcome, Exception):
            failed.append(name)
            expected = isinstance(outcome, InputError | OSError)
            logger.error("%s: %s", name, outcome if expected else repr(outcome))
        else:
            tqdm.write(f"{name}: {outcome}")
    if failed:
        which = f"{len(failed)} of {len(jobs)} failed: {', '.join(sorted(failed))}"
        raise InputError(f"{which}. The same command tries only those again")


def fill_once(folder: Path, job: FolderJob, overwrite: bool) -> str:
    """Take up unfinished work. Only `overwrite` replaces anything else."""
    path = folder / PROGRESS_FILE
    if not path.exists():
        claim_output(folder, overwrite).mkdir(exist_ok=True)
    with path.open("ab", buffering=0) as file:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)  # An interrupted command's worker may still be at it.
        if not overwrite and (result := _progress(folder).get(recipe_key(job.recipe))):
            return result
        key, is_filled = recipe_key(job.recipe), any(folder.glob("[!.]*"))
        if not overwrite and is_filled and key not in _progress(folder):
            raise InputError(
                f"{folder} was made from other inputs or settings; remove it, or pass --overwrite"
            )
        file.truncate(0)
        file.write(key.encode())
        result = str(job.fill(folder))
        file.write(f" {result}".encode())
    return result


def _progress(folder: Path) -> dict[str, str]:
    """Return the key of the recipe that was begun here, with its result if it is whole."""
    path = folder / PROGRESS_FILE
    key, _, result = (path.read_text() if path.exists() else "").partition(" ")
    return {key: result}
