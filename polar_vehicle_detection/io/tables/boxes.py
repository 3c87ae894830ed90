"""Boxes over many frames: truth or results, whatever file they came from."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

NO_ID = -1
# For each column that may be left out: a row's shape, and the value for "not known".
OPTIONAL: dict[str, tuple[tuple[int, ...], Any]] = {
    "ids": ((), NO_ID),
    "names": ((), ""),
    "scores": ((), 1.0),
    "ignored": ((), False),
    "region": ((), False),
    "time_s": ((), np.nan),
    "position_m": ((3,), np.nan),
    "velocity_mps": ((2,), np.nan),
    "over_ground": ((), np.nan),
    "range_sigma_m": ((), np.nan),
    "covariance_m2": ((2, 2), np.nan),
    "velocity_sigma_mps": ((2,), np.nan),
}


@dataclass(frozen=True)
class BoxTable:
    """Columns with a row for each box. Make one with `BoxTable.of`; index it to choose rows."""

    frames: np.ndarray
    boxes: np.ndarray
    ids: np.ndarray
    names: np.ndarray  # the class, in lower case
    scores: np.ndarray
    ignored: np.ndarray  # truth that counts neither as found nor as missed
    region: np.ndarray  # ignored truth that is an unlabelled area, not one object
    time_s: np.ndarray
    position_m: np.ndarray  # in the base frame
    velocity_mps: np.ndarray
    over_ground: np.ndarray  # 0 if the velocity is relative; else it is over the ground
    range_sigma_m: np.ndarray
    covariance_m2: np.ndarray  # of x and y
    velocity_sigma_mps: np.ndarray

    @classmethod
    def of(cls, frames: Any, boxes: Any, **columns: Any) -> "BoxTable":
        frames = np.asarray(frames, np.int64)
        for name, (shape, unknown) in OPTIONAL.items():
            given = np.asarray(columns.get(name, unknown), type(unknown))
            columns[name] = np.broadcast_to(given, (len(frames), *shape))
        columns["ignored"] = columns["ignored"] | columns["region"]
        return cls(frames, np.asarray(boxes, float).reshape(len(frames), 4), **columns)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: np.ndarray) -> "BoxTable":
        return BoxTable(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def heights(self) -> np.ndarray:
        return self.boxes[:, 3] - self.boxes[:, 1]

    def rows_by_frame(self) -> dict[int, np.ndarray]:
        order = np.argsort(self.frames, kind="stable")
        frames, starts = np.unique(self.frames[order], return_index=True)
        return dict(zip(frames.tolist(), np.split(order, starts[1:]), strict=False))

    def ignoring(self, rows: np.ndarray) -> "BoxTable":
        return replace(self, ignored=self.ignored | rows)
