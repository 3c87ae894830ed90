"""The folder of an endless run. Each period's results are moved aside, and the oldest pruned."""

import shutil
from datetime import datetime
from pathlib import Path

from polar_vehicle_detection.atomic import whole_file
from polar_vehicle_detection.io.outputs import claim_output
from polar_vehicle_detection.runs import folder as run
from polar_vehicle_detection.runs.robot_files import LENS_USED, RIG_USED, TRACKS_ODOM_CSV
from polar_vehicle_detection.runs.site_files import COUNTS_CSV, EVENT_PICTURES, EVENTS_CSV

EARLIER, ALL_COUNTS_CSV = "earlier", "all_counts.csv"
MARK = ".live"  # It says that the folder is a live run's, which may be carried on.
# These are small, and are the purpose of the run, so they are never deleted.
KEPT = (EVENTS_CSV, COUNTS_CSV)
# In the order in which they are given up.
BULKY = (run.BAG, run.CUE_MASKS, run.VIDEO)
DETAILED = (
    *(EVENT_PICTURES, run.DETECTIONS_CSV, run.TRACKS_CSV, TRACKS_ODOM_CSV, run.FRAMES_CSV),
    *(run.GEOJSON, run.REPORT, RIG_USED, LENS_USED),
)
# Room is left for the next period, and for the rest of the system.
MIN_FREE_BYTES = 2 * 10**9
MIN_PERIOD_BYTES = 10**8


class RollingFolder:
    def __init__(self, path: Path, keep_bytes: float, overwrite: bool) -> None:
        self._path, self._keep_bytes = path, keep_bytes
        self._carries_on = (path / MARK).exists()
        if not self._carries_on:
            claim_output(path, overwrite)

    def begin_period(self) -> None:
        """Move the last period's results aside, even those of a run that was killed."""
        if self._carries_on and (self._path / run.FRAMES_CSV).exists():
            self._move_aside()
            self._prune()
        self._path.mkdir(parents=True, exist_ok=True)
        (self._path / MARK).touch()
        self._carries_on = True

    def is_full(self) -> bool:
        """Say whether this period must end early, as only earlier ones can be pruned."""
        used = sum(_bytes_in(self._path / name) for name in BULKY if (self._path / name).exists())
        room = min(self._keep_bytes / 4, shutil.disk_usage(self._path).free - MIN_FREE_BYTES / 2)
        return used > max(room, MIN_PERIOD_BYTES)

    def _move_aside(self) -> None:
        began = datetime.fromtimestamp((self._path / MARK).stat().st_mtime).astimezone()
        period = self._path / EARLIER / began.strftime("%Y-%m-%dT%H%M%S%z")
        while period.exists():
            period = period.with_name(period.name + "+")
        period.mkdir(parents=True)
        for name in (*KEPT, *BULKY, *DETAILED):
            if (self._path / name).exists():
                (self._path / name).rename(period / name)

    def join_counts(self) -> None:
        """Write the counts of all periods as one table."""
        tables = [self._path / COUNTS_CSV]
        tables[:0] = sorted(self._path.glob(f"{EARLIER}/*/{COUNTS_CSV}"), key=_modified)
        if len(tables) > 1 and tables[-1].exists():
            with whole_file(self._path / ALL_COUNTS_CSV) as draft, draft.open("wb") as joined:
                for number, table in enumerate(tables):
                    joined.writelines(
                        table.read_bytes().splitlines(keepends=True)[min(number, 1) :]
                    )

    def _prune(self) -> None:
        periods = sorted((self._path / EARLIER).glob("*/"))
        files = [
            period / name
            for names in (BULKY, DETAILED)
            for period in periods
            for name in names
            if (period / name).exists()
        ]
        sizes = [_bytes_in(file) for file in files]
        lacking = MIN_FREE_BYTES - shutil.disk_usage(self._path).free
        excess = max(sum(sizes) - self._keep_bytes, lacking)
        for file, size in zip(files, sizes, strict=True):
            if excess <= 0:
                return
            shutil.rmtree(file) if file.is_dir() else file.unlink()
            excess -= size


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns


def _bytes_in(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))
