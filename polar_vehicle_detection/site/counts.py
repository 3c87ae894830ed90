"""Events counted by interval, each count beside the time in which the camera was blind."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from polar_vehicle_detection.site.settings import SiteSettings
from polar_vehicle_detection.stamped import NS_PER_S, Event, Events

KMH_PER_MPS = 3.6
ZONE_EVENTS = ("entered", "stopped", "left")
# What is counted: a place, an event, and a direction if the event is a crossing.
Movement = tuple[str, str, str]


@dataclass(frozen=True)
class Interval:
    start_ns: int
    end_ns: int
    seen_ns: int
    events: list[Event]

    @property
    def blind_s(self) -> float:
        return max(self.end_ns - self.start_ns - self.seen_ns, 0) / NS_PER_S

    def of(self, movement: Movement, kind: str | None = None) -> list[Event]:
        return [
            event
            for event in self.events
            if (event.place, event.event, event.direction) == movement
            and kind in (None, event.type)
        ]

    def count(self, events: list[Event]) -> int | None:
        """An interval that was never seen has no count, rather than a count of 0."""
        return len(events) if self.seen_ns or events else None


def speeds_kmh(events: list[Event]) -> np.ndarray:
    return KMH_PER_MPS * np.array([e.speed_mps for e in events if e.speed_mps is not None])


def mean_and_85th_kmh(events: list[Event]) -> tuple[float, float] | tuple[None, None]:
    if not len(speeds := speeds_kmh(events)):
        return None, None
    return round(float(speeds.mean()), 1), round(float(np.percentile(speeds, 85)), 1)


class Counts:
    def __init__(self, settings: SiteSettings) -> None:
        self._interval_ns = settings.interval_s * NS_PER_S
        self.movements: list[Movement] = [
            (name, "crossed", direction)
            for name, line in settings.lines.items()
            for direction in line.direction_names().values()
        ] + [(name, event, "") for name in settings.zones for event in ZONE_EVENTS]
        self.events: list[Event] = []
        self._seen_ns = defaultdict[int, int](int)  # by the interval's number
        self._span_ns: tuple[int, int] | None = None
        self._last_ns = self._seen_frames = 0

    def add(self, found: Events) -> None:
        now_ns = found.stamp_ns
        start_ns = self._last_ns if self._span_ns and not found.blind_s else now_ns
        self._seen_frames += start_ns < now_ns
        while start_ns < now_ns:
            number = start_ns // self._interval_ns
            end_ns = min((number + 1) * self._interval_ns, now_ns)
            self._seen_ns[number] += end_ns - start_ns
            start_ns = end_ns
        first_ns, last_ns = self._span_ns or (now_ns, now_ns)
        self._span_ns, self._last_ns = (min(first_ns, now_ns), max(last_ns, now_ns)), now_ns
        self.events += found.events

    @property
    def types(self) -> list[str]:
        return sorted({event.type for event in self.events})

    @property
    def rate_hz(self) -> float:
        """Of the frames that were judged, while the camera was not blind."""
        return NS_PER_S * self._seen_frames / max(self.whole.seen_ns, 1)

    @property
    def whole(self) -> Interval:
        return Interval(*self._span_ns or (0, 0), sum(self._seen_ns.values()), self.events)

    def intervals(self) -> Iterator[Interval]:
        """Intervals start at multiples of their length. Those in a row that are blind are one."""
        start_ns, last_ns = self._span_ns or (0, 0)
        events = defaultdict[int, list[Event]](list)
        for event in self.events:
            events[max(min(event.stamp_ns, last_ns - 1), start_ns) // self._interval_ns].append(
                event
            )
        for number in sorted(self._seen_ns.keys() | events.keys()):
            if start_ns < number * self._interval_ns:
                yield Interval(start_ns, number * self._interval_ns, 0, [])
                start_ns = number * self._interval_ns
            end_ns = min((number + 1) * self._interval_ns, last_ns)
            yield Interval(start_ns, end_ns, self._seen_ns.get(number, 0), events[number])
            start_ns = end_ns
        if start_ns < last_ns:
            yield Interval(start_ns, last_ns, 0, [])
