"""The numbers and file names of the primary camera's frames, by stamp."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

REMEMBERED_FRAMES = 4096  # a minute at 60 Hz; no result comes later than that


class Entry(NamedTuple):
    number: int
    stamp_ns: int
    file_name: str


class FrameIndex:
    def __init__(self) -> None:
        self._by_stamp: dict[int, Entry] = {}
        self._unanswered: deque[Entry] = deque()
        self._last: Entry | None = None

    def __contains__(self, stamp_ns: int) -> bool:
        return stamp_ns in self._by_stamp

    def add(self, stamp_ns: int, file_name: str = "") -> Entry:
        entry = Entry(self._last.number + 1 if self._last else 0, stamp_ns, file_name)
        # Of frames in a row with one stamp, the stages take the first.
        if self._last is None or self._last.stamp_ns != stamp_ns:
            self._by_stamp.pop(stamp_ns, None)
            self._by_stamp[stamp_ns] = entry
        if len(self._by_stamp) > REMEMBERED_FRAMES:
            del self._by_stamp[next(iter(self._by_stamp))]
        self._unanswered.append(entry)
        self._last = entry
        return entry

    def find(self, stamp_ns: int) -> Entry:
        """Live, a result can come of a frame that was lost on its way here."""
        return self._by_stamp.get(stamp_ns) or self.add(stamp_ns)

    def pop_until(self, last: Entry | None) -> Iterator[Entry]:
        """Yield each frame once, in order, up to and including `last`; all if it is None."""
        while self._unanswered and (last is None or self._unanswered[0].number <= last.number):
            yield self._unanswered.popleft()
