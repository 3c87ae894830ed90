"""Smoothing that trusts each cell by its precision, and stops where polarisation really changes.

Three-tap passes along rows and columns, with strides that double (an a-trous filter). A
neighbour's weight is its precision times (1 - d^2 / limit^2)^2, where d is its difference from the
centre in sigmas. Precision grows with each pass, so ever smaller differences are kept.
"""

import numpy as np

from ...jit import F, inlined, part
from ..lanes import LANES, Lanes, Pointer, load, store, where

# For each pass: the limit in sigmas, and the correlation between the errors of the taps.
LIMITS, CORRELATIONS = np.array([4.5, 3.7, 3.0]), np.array([0.25, 0.2, 0.2])


@inlined
def _blend(
    out: Pointer,
    x: int,
    to_precision: int,
    own: tuple[Lanes, Lanes],
    first: tuple[Lanes, Lanes, Lanes],
    second: tuple[Lanes, Lanes, Lanes],
    correlation: float,
) -> None:
    """Write the weighted mean of a carrier's cell and two neighbours, and its precision."""
    (value, p0), (d1, p1, r1), (d2, p2, r2) = own, first, second
    w1, w2 = r1 * p1, r2 * p2
    total, independent = p0 + w1 + w2 + 1e-30, p0 + r1 * w1 + r2 * w2
    variance = (1 - correlation) * independent + total * (correlation * (1 + r1 + r2))
    store(out, x, value + (w1 * d1 + w2 * d2) / total)
    # Outside the picture there is no precision, and none is gained.
    store(out, x + to_precision, where(p0 > 0, total * total / variance, 0))


@part
def smooth_row(
    before: Pointer,
    here: Pointer,
    after: Pointer,
    offset: int,
    out: Pointer,
    plane: int,
    width: int,
    step: int,
) -> None:
    """Filter a row of two carriers and their precisions, which lie `plane` apart.

    The neighbours are `offset` to the left in `before`, and to the right in `after`.
    """
    inverse_limit, correlation = F(1 / LIMITS[step] ** 2), F(CORRELATIONS[step])
    for x in range(0, width, LANES):
        a, b = load(here, x), load(here, x + plane)
        p0, q0 = load(here, x + 2 * plane), load(here, x + 3 * plane)
        x1, x2 = x - offset, x + offset
        da1, db1 = load(before, x1) - a, load(before, x1 + plane) - b
        da2, db2 = load(after, x2) - a, load(after, x2 + plane) - b
        p1, q1 = load(before, x1 + 2 * plane), load(before, x1 + 3 * plane)
        p2, q2 = load(after, x2 + 2 * plane), load(after, x2 + 3 * plane)
        r1 = max(1 - inverse_limit * (da1 * da1 * min(p0, p1) + db1 * db1 * min(q0, q1)), 0)
        r2 = max(1 - inverse_limit * (da2 * da2 * min(p0, p2) + db2 * db2 * min(q0, q2)), 0)
        r1, r2 = r1 * r1, r2 * r2
        _blend(out, x, 2 * plane, (a, p0), (da1, p1, r1), (da2, p2, r2), correlation)
        _blend(out, x + plane, 2 * plane, (b, q0), (db1, q1, r1), (db2, q2, r2), correlation)
