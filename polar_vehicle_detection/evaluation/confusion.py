"""Confusion between vehicle types."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.type_names import vehicle_type
from polar_vehicle_detection.stamped import UNKNOWN_TYPE, VEHICLE_TYPES


class Confusion:
    """Compares names (`van` is `lgv`). Truth without a type is left out; `unknown` is wrong."""

    def __init__(self, true: Sequence[str], given: Sequence[str]) -> None:
        names = zip(map(_name, true), map(_name, given), strict=True)
        pairs = Counter(pair for pair in names if pair[0] != UNKNOWN_TYPE)
        if not pairs:
            raise InputError("the truth gives no types")
        used = {name for pair in pairs for name in pair}
        order = (*VEHICLE_TYPES, *sorted(used - {*VEHICLE_TYPES, UNKNOWN_TYPE}), UNKNOWN_TYPE)
        self.given_names = [name for name in order if name in used]
        rows = {row: {column: pairs[row, column] for column in self.given_names} for row in order}
        self.rows = {name: row for name, row in rows.items() if any(row.values())}  # by true name
        self.counts = np.array([list(row.values()) for row in self.rows.values()])

    def summary(self) -> dict[str, object]:
        right = np.array([row[name] for name, row in self.rows.items()])
        unknown = sum(row.get(UNKNOWN_TYPE, 0) for row in self.rows.values())
        return {
            "accuracy": float(right.sum() / self.counts.sum()),
            "balanced_accuracy": float(np.mean(right / self.counts.sum(axis=1))),
            "unknown": float(unknown / self.counts.sum()),
            "counts": self.rows,
        }


def _name(name: str) -> str:
    return vehicle_type(name) or name.lower()
