"""Stamps that file names carry."""

import re
from datetime import datetime, timezone
from decimal import Decimal

from polar_vehicle_detection.stamped import NS_PER_S

# Seconds since 1970, from 2001 to 2096; then a fraction, or milli-, micro- or nanoseconds.
EPOCH = re.compile(r"(?<!\d)([1-3]\d{9})(?:\.(\d{1,9})|[_-]?(\d{9}|\d{6}|\d{3}))?(?!\d)")
DATE = re.compile(
    r"(?<!\d)(20\d\d)[-_]?(\d\d)[-_]?(\d\d)[-_T ]?(\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)"
    r"(?:\.(\d{1,9})|[_-]?(\d{9}|\d{6}|\d{3}))?(?!\d)"
)
SECONDS = re.compile(r"\d{1,9}\.\d+")


def stamp_in_name(stem: str) -> int | None:
    """Return the time in a name such as 1700000000.25, 1700000000250 or 2023-11-14_22-13-20.25."""
    if SECONDS.fullmatch(stem):
        return int(Decimal(stem) * NS_PER_S)
    if found := EPOCH.search(stem):
        whole_s = int(found[1])
    elif found := DATE.search(stem):
        try:
            date = datetime.strptime("".join(found.groups()[:6]), "%Y%m%d%H%M%S")
        except ValueError:
            return None
        whole_s = int(date.replace(tzinfo=timezone.utc).timestamp())
    else:
        return None
    fraction = "".join(filter(None, found.groups()[-2:]))
    return whole_s * NS_PER_S + int(fraction.ljust(9, "0"))
