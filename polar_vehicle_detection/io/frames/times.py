"""The times of frames that are files: from their names, else from a rate."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import NamedTuple

import numpy as np

from polar_vehicle_detection.stamped import NS_PER_S

# What frames are spaced by when nothing states their times: the rate of most public driving data.
GUESSED_RATE_HZ = 10.0
NO_TIMES = "%s has no times, so speeds are left out; set rate_hz in the rig"
# After the whole seconds may come their fraction, or a count of frames.
TAIL = r"(?:(?P<mark>[._-])(?P<digits>\d{1,9})|(?P<joined>\d{9}|\d{6}|\d{3}))?(?!\d)"
EPOCH = re.compile(r"(?<!\d)(?P<seconds>[1-3]\d{9})" + TAIL)  # since 1970, from 2001 to 2096
DATE = re.compile(
    r"(?<!\d)(20\d\d)[-_]?(\d\d)[-_]?(\d\d)[-_T ]?(\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)" + TAIL
)
SECONDS = re.compile(r"^(?P<seconds>\d{1,9})(?P<mark>\.)(?P<digits>\d{1,9})(?P<joined>)$")
# Milliseconds rise by 16 or more at 60 Hz. Digits that rise by less may be counting frames.
MAX_COUNTER_STEP = 15
# With a decimal point the digits are surely a time, unless they imply over 250 Hz.
MIN_DECIMAL_STEP_NS = 4_000_000
# A true fraction steps about as far into the next second as within one; a counter leaps.
MAX_LEAP = 3
MIN_EVEN_SHARE = 0.75  # of a numbering's steps; with fewer alike, the numbers are only names


class Times(NamedTuple):
    order: list[int]  # the frames' indices, earliest first
    stamps_ns: list[int]  # in that order
    are_guessed: bool


class _Name(NamedTuple):
    seconds: int
    is_decimal: bool
    digits: str


def regular_times(places: Sequence[int], rate_hz: float | None) -> Times:
    """`places` count the camera's frames from the first."""
    stamps_ns = [round(place * NS_PER_S / (rate_hz or GUESSED_RATE_HZ)) for place in places]
    return Times(list(range(len(places))), stamps_ns, rate_hz is None)


def has_time(stem: str) -> bool:
    return _parsed(stem) is not None


def times_of_names(stems: Sequence[str], rate_hz: float | None) -> Times:
    """`stems` are in natural order. `rate_hz` times what their names do not."""
    names = [name for stem in stems if (name := _parsed(stem))]
    if len(names) < len(stems):
        return regular_times(_places(stems), rate_hz)
    seconds = np.array([name.seconds for name in names], np.int64)
    fractions_ns, unit_ns = _fractions_ns(names, seconds)
    order = np.argsort(seconds * NS_PER_S + fractions_ns, kind="stable")
    stamps_ns = (seconds * NS_PER_S + fractions_ns)[order]
    steps_ns, is_new_second = np.diff(stamps_ns), np.diff(seconds[order]) > 0
    within, across = steps_ns[~is_new_second], steps_ns[is_new_second]
    usual_ns = np.median(within) if len(within) else np.inf
    is_time = (
        usual_ns > MAX_COUNTER_STEP * unit_ns
        or (names[0].is_decimal and usual_ns >= MIN_DECIMAL_STEP_NS)
        or (len(across) > 0 and np.median(across) <= MAX_LEAP * usual_ns)
    )
    if is_time:
        return Times(order.tolist(), stamps_ns.tolist(), False)
    return _times_of_whole_seconds(seconds, rate_hz)


def _places(stems: Sequence[str]) -> Sequence[int]:
    """Leave room for the frames that are missing from an otherwise even numbering."""
    parts = [re.fullmatch(r"(.*?)(\d{1,9})(\D*)", stem) for stem in stems]
    if all(parts) and len({part.group(1, 3) for part in parts if part}) == 1 and len(parts) > 2:
        steps = np.diff([int(part[2]) for part in parts if part])
        usual = steps.min()
        if usual > 0 and not (steps % usual).any() and np.mean(steps == usual) >= MIN_EVEN_SHARE:
            return [0, *np.cumsum(steps // usual).tolist()]
    return range(len(stems))


def _parsed(stem: str) -> _Name | None:
    if found := SECONDS.search(stem) or EPOCH.search(stem):
        seconds = int(found["seconds"])
    elif found := DATE.search(stem):
        try:
            date = datetime.strptime("".join(found.groups()[:6]), "%Y%m%d%H%M%S")
        except ValueError:
            return None
        seconds = int(date.replace(tzinfo=timezone.utc).timestamp())
    else:
        return None
    return _Name(seconds, found["mark"] == ".", found["digits"] or found["joined"] or "")


def _fractions_ns(names: list[_Name], seconds: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the digits as nanoseconds, and what the last digit of the longest stands for.

    Digits of several lengths may have lost their last zeros, as 0.5 has, or their first, as
    50000000 ns has. The reading that spaces the frames more evenly is the right one.
    """
    unit_ns = 10 ** (9 - max(len(name.digits) for name in names))
    readings = [np.array([int(name.digits or 0) * unit_ns for name in names])]
    if names[0].is_decimal:
        decimals = np.array([int(name.digits.ljust(9, "0")) for name in names])
        has_zeros = any(re.match(r"0\d", name.digits) for name in names)
        # An integer of under three digits is no count of milliseconds.
        readings = [decimals] if has_zeros or unit_ns > 10**6 else [decimals, *readings]

    def unevenness(fractions_ns: np.ndarray) -> float:
        steps_ns = np.diff(np.sort(seconds * NS_PER_S + fractions_ns))
        return float(abs(steps_ns - np.median(steps_ns)).sum()) if len(steps_ns) else 0

    return min(readings, key=unevenness), unit_ns


def _times_of_whole_seconds(seconds: np.ndarray, rate_hz: float | None) -> Times:
    """Space the frames evenly, but keep the pauses that their whole seconds show."""
    counts = Counter(seconds.tolist())
    full = [count for second, count in counts.items() if {second - 1, second + 1} <= counts.keys()]
    regular = regular_times(
        range(len(seconds)), rate_hz or (float(np.mean(full)) if full else None)
    )
    order, stamps_ns = np.argsort(seconds, kind="stable"), np.array(regular.stamps_ns)
    # The first frame may be from the very end of its second.
    earliest_ns = (seconds[order] - seconds.min() - 1) * NS_PER_S
    is_resumed = np.diff(seconds[order], prepend=seconds.min()) > 1
    delays_ns = np.maximum.accumulate(np.where(is_resumed, earliest_ns - stamps_ns, 0))
    return Times(order.tolist(), (stamps_ns + delays_ns).tolist(), regular.are_guessed)
