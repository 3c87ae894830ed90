"""Keep two commands from writing the same results at once."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from polar_vehicle_detection.errors import InputError

SHARED_MEMORY = Path("/dev/shm")


def runtime_folder() -> Path:
    """Return this user's folder for small files that last until the machine restarts.

    It is in memory where possible, so that a full or read-only disk does not matter.
    """
    root = SHARED_MEMORY if os.access(SHARED_MEMORY, os.W_OK) else Path(tempfile.gettempdir())
    folder = root / f"pvd-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    return folder


def try_lock(descriptor: int, by_process: bool = False) -> bool:
    """Lock an open file or folder until it is closed. Return False if it is locked already.

    A lock `by_process` keeps out only other processes, and needs a file that is open for writing.
    """
    import fcntl

    try:
        (fcntl.lockf if by_process else fcntl.flock)(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def reserved(output: Path) -> Iterator[None]:
    """Refuse an output, which need not exist yet, that another command has reserved."""
    name = hashlib.sha256(os.fsencode(output.resolve())).hexdigest()[:32]
    with ExitStack() as held:
        # Where the system has no locks, the work goes on without.
        with suppress(OSError):
            if sys.platform != "win32" and not output.is_char_device():
                lock = runtime_folder() / f"{name}.lock"
                _hold(held, os.open(lock, os.O_CREAT | os.O_WRONLY), output, by_process=True)
                held.callback(lock.unlink, missing_ok=True)
        yield


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock a folder itself, which also keeps out other users and containers."""
    with ExitStack() as held:
        with suppress(OSError):
            _hold(held, os.open(folder, os.O_RDONLY), folder)
        yield


def _hold(held: ExitStack, descriptor: int, output: Path, by_process: bool = False) -> None:
    held.callback(os.close, descriptor)
    if not try_lock(descriptor, by_process):
        raise InputError(f"another run is writing to {output}; choose another place")
