"""Track ids that outlast the tracker's process."""

import hashlib
import os
from pathlib import Path

from polar_vehicle_detection.nodes.launch.children import ID_FILE_VARIABLE
from polar_vehicle_detection.pipeline.stages.tracker import TrackIds
from polar_vehicle_detection.runs.locks import runtime_folder

ID_BYTES = 8


class KeptIds(TrackIds):
    """The next id is saved before any track that uses an earlier one is published."""

    def __init__(self, namespace: str) -> None:
        place = f"{os.environ.get('ROS_DOMAIN_ID', '0')}{namespace}"
        name = f"{hashlib.sha256(place.encode()).hexdigest()[:32]}.ids"
        path = Path(os.environ.get(ID_FILE_VARIABLE) or runtime_folder() / name)
        self._file = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
        # Written at once, so that later writes need no new space.
        self.next = max(self.next, 1)

    @property
    def next(self) -> int:
        return int.from_bytes(os.pread(self._file, ID_BYTES, 0), "little")

    @next.setter
    def next(self, value: int) -> None:
        os.pwrite(self._file, int(value).to_bytes(ID_BYTES, "little"), 0)
