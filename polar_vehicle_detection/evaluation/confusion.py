"""Confusion between vehicle types, by scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import confusion_matrix

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.type_names import vehicle_type
from polar_vehicle_detection.stamped import UNKNOWN_TYPE, VEHICLE_TYPES


@dataclass(frozen=True)
class Confusion:
    true_names: list[str]
    given_names: list[str]
    counts: np.ndarray  # a row for each true name, a column for each given one

    @classmethod
    def of(cls, true: Sequence[str], given: Sequence[str]) -> "Confusion":
        """Compare names (`van` is `lgv`). Truth without a type is left out; `unknown` is wrong."""
        pairs = [(_name(first), _name(second)) for first, second in zip(true, given, strict=True)]
        pairs = [pair for pair in pairs if pair[0] != UNKNOWN_TYPE]
        if not pairs:
            raise InputError("the truth gives no types")
        true, given = zip(*pairs, strict=True)
        used = {*true, *given}
        order = (*VEHICLE_TYPES, *sorted(used - {*VEHICLE_TYPES, UNKNOWN_TYPE}), UNKNOWN_TYPE)
        names = [name for name in order if name in used]
        counts = confusion_matrix(true, given, labels=order)
        true_names = [name for name in names if name in true]
        rows, columns = ([order.index(name) for name in kept] for kept in (true_names, names))
        return cls(true_names, names, counts[np.ix_(rows, columns)])

    def summary(self) -> dict[str, object]:
        columns = [self.given_names.index(name) for name in self.true_names]
        right = self.counts[:, columns].diagonal()
        unknown = self.counts[:, np.array(self.given_names) == UNKNOWN_TYPE].sum()
        return {
            "accuracy": float(right.sum() / self.counts.sum()),
            "balanced_accuracy": float(np.mean(right / self.counts.sum(axis=1))),
            "unknown": float(unknown / self.counts.sum()),
            "counts": {
                name: dict(zip(self.given_names, row.tolist(), strict=True))
                for name, row in zip(self.true_names, self.counts, strict=True)
            },
        }


def _name(name: str) -> str:
    return vehicle_type(name) or name.lower()
