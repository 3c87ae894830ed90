"""Results that keep their picture, so that they print as a table and draw in a notebook."""

import base64
import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import product
from typing import Any, TypeVar

import cv2
import numpy as np

from polar_vehicle_detection.display.labels import DARK, Labels
from polar_vehicle_detection.display.overlay import draw_overlay, viewable
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.stamped import Detections, Track, Tracks

BOX_COLOUR = (80, 255, 80)
Result = TypeVar("Result", bound="Shown")


@dataclass(frozen=True, repr=False)
class Shown:
    picture: np.ndarray | None = field(default=None, kw_only=True, compare=False)

    @classmethod
    def of(cls: type[Result], plain: Any, picture: np.ndarray | None, **changes: Any) -> Result:
        values = {one.name: getattr(plain, one.name, None) for one in fields(cls)}
        return cls(**values | changes | {"picture": picture})

    def draw(self) -> np.ndarray:
        """Return the picture with the boxes on it, as 8-bit BGR."""
        if self.picture is None or not self.picture.size:
            raise InputError("this result has no picture to draw on")
        pixels = np.atleast_3d(self.picture)[..., :3]
        if not (finite := np.isfinite(pixels)).all():
            pixels = np.where(finite, pixels, np.median(pixels[finite]) if finite.any() else 0)
        return self._drawn(pixels if np.ptp(pixels, axis=2).any() else pixels[..., 0])

    def _drawn(self, pixels: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        page = f"<pre>{html.escape(repr(self))}</pre>"
        if self.picture is not None and self.picture.size:
            jpeg = base64.b64encode(cv2.imencode(".jpg", self.draw())[1].tobytes()).decode()
            page = f'<img src="data:image/jpeg;base64,{jpeg}">{page}'
        return page


@dataclass(frozen=True, repr=False)
class ShownDetections(Shown, Detections):
    def __len__(self) -> int:
        return len(self.boxes)

    def __repr__(self) -> str:
        rows = [
            [kind, f"{score:.2f}", *_numbers(box, 0)]
            for kind, score, box in zip(self.types, self.scores, self.boxes, strict=True)
        ]
        return _table(["type", "score", "x1", "y1", "x2", "y2"], rows, self.blind)

    def _drawn(self, pixels: np.ndarray) -> np.ndarray:
        picture = viewable(pixels)
        corners = np.rint(self.boxes * len(picture) / len(pixels)).astype(int).tolist()
        # A dark rim keeps a box visible on a picture of its own colour.
        for (colour, thickness), box in product(((DARK, 3), (BOX_COLOUR, 2)), corners):
            cv2.rectangle(picture, box[:2], box[2:], colour, thickness)
        labels = Labels(picture)
        for kind, score, box in zip(self.types, self.scores, corners, strict=True):
            labels.attach(f"{kind} {score:.2f}", box, BOX_COLOUR)
        return picture


@dataclass(frozen=True, repr=False)
class ShownTracks(Shown, Tracks):
    def __len__(self) -> int:
        return len(self.tracks)

    def __iter__(self) -> Iterator[Track]:
        return iter(self.tracks)

    def __getitem__(self, index: int) -> Track:
        return self.tracks[index]

    def __repr__(self) -> str:
        header, rows = ["id", "type", "score", "x1", "y1", "x2", "y2"], []
        if any(track.position_m is not None for track in self):
            header += ["x_m", "y_m", "vx_mps", "vy_mps"]
        for track in self:
            rows.append([str(track.id), track.type, f"{track.score:.2f}", *_numbers(track.box, 0)])
            for vector in (track.position_m, track.velocity_mps):
                rows[-1] += ["", ""] if vector is None else _numbers(vector[:2], 1)
        return _table(header, [row[: len(header)] for row in rows], self.blind)

    def _drawn(self, pixels: np.ndarray) -> np.ndarray:
        return draw_overlay(pixels, self, {}, None)


def _numbers(values: np.ndarray, decimals: int) -> list[str]:
    return [f"{value:.{decimals}f}" for value in values]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], is_blind: bool) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in (header, *rows)] if rows else []
    if is_blind:
        lines.append("blind: the frame could not be judged")
    return "\n".join(lines) or "no vehicles"
