"""The account of a recording's unreadable frames."""

import logging
from pathlib import Path

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.stamped import Frame

logger = logging.getLogger(__name__)

MAX_REASONS_LOGGED = 5  # more would bury the rest of the log


class BadFrames:
    """Logs the first few reasons as they come, and the total at the end.

    If every frame was bad, the end raises an error, so that such a run does not look like success.
    """

    def __init__(self, source: Path) -> None:
        self._source = source
        self._count = 0
        self._frame_reason = ""
        self._any_good = False

    def good(self, frame: Frame) -> Frame:
        self._any_good = True
        return frame

    def note(self, reason: str) -> None:
        self._count += 1
        if self._count <= MAX_REASONS_LOGGED:
            logger.warning("skipped %s", reason)

    def frame(self, stamp_ns: int, reason: str, file_name: str = "") -> Frame:
        """Return the empty frame that holds a bad one's place, so that later numbers stay right."""
        self.note(reason)
        self._frame_reason = self._frame_reason or reason
        return Frame(stamp_ns, np.empty((0, 0), np.uint8), file_name, reason)

    def __enter__(self) -> "BadFrames":
        return self

    def __exit__(self, interruption: object, *_: object) -> None:
        if interruption is None and self._frame_reason and not self._any_good:
            raise InputError(f"no frame can be read from {self._source}: {self._frame_reason}")
        if self._count > MAX_REASONS_LOGGED:
            logger.warning("%s: %d in all were unreadable, and skipped", self._source, self._count)
