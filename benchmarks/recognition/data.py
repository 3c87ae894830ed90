"""What the measurements of recognition share."""

from dataclasses import replace

import numpy as np

from polar_vehicle_detection.io.tables.boxes import BoxTable

LAYOUT = (0, 135, 45, 90)


def zeroed(stokes):
    """Return `Planes` or a `StokesFrame` without its polarisation."""
    return replace(stokes, q=np.zeros_like(stokes.q), u=np.zeros_like(stokes.u))


def table_of(frames):
    """Return each frame's (boxes, scores) as one table."""
    numbers = np.repeat(np.arange(len(frames)), [len(scores) for _, scores in frames])
    boxes, scores = ([row for part in parts for row in part] for parts in zip(*frames, strict=True))
    return BoxTable.of(numbers, boxes, scores=scores)


def false_boxes(curve):
    """Return the number of false boxes at each point of a precision-recall curve."""
    found = curve.recall * curve.true_boxes
    return np.divide(found, curve.precision, out=found + np.inf, where=found > 0) - found
