"""The account of a recording's unreadable frames."""

import logging
from pathlib import Path

import numpy as np

from polar_vehicle_detection.stamped import Frame

logger = logging.getLogger(__name__)

MAX_REASONS_LOGGED = 5


class BadFrames:
    """Logs the first few reasons as they come, and the total at the end."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self.count = 0

    def note(self, reason: str) -> None:
        self.count += 1
        if self.count <= MAX_REASONS_LOGGED:
            logger.warning("skipped %s", reason)

    def frame(self, stamp_ns: int, reason: str, file_name: str = "") -> Frame:
        """Return the empty frame that holds a bad one's place, so that later numbers stay right."""
        self.note(reason)
        return Frame(stamp_ns, np.empty((0, 0), np.uint8), file_name)

    def __enter__(self) -> "BadFrames":
        return self

    def __exit__(self, *_: object) -> None:
        if self.count > MAX_REASONS_LOGGED:
            logger.warning("%s: %d in all were unreadable, and skipped", self._source, self.count)
