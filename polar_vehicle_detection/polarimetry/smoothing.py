"""Smoothing that trusts each cell by its precision, and stops where polarisation really changes.

Three-tap passes along rows and columns, with strides that double (an a-trous filter). A
neighbour's weight is its precision times (1 - d^2 / limit^2)^2, where d is its difference from the
centre in sigmas. Precision grows with each pass, so ever smaller differences are kept.
"""

import numpy as np

from polar_vehicle_detection.polarimetry.jit import F, kernel

# Stride in cells, limit in sigmas, and the correlation between the errors of the taps.
PASSES = np.array([[1, 4.5, 0.25], [2, 3.7, 0.2], [4, 3.0, 0.2]])


@kernel
def _likeness(da: float, db: float, pa: float, pb: float, inverse_limit: float) -> float:
    closeness = max(F(0), F(1) - inverse_limit * (da * da * pa + db * db * pb))
    return closeness * closeness


@kernel
def _precision(p0: float, p1: float, p2: float, r1: float, r2: float, correlation: float) -> float:
    """Return the precision of the mean weighted by p0, r1 p1 and r2 p2."""
    total = p0 + r1 * p1 + r2 * p2
    independent = p0 + r1 * r1 * p1 + r2 * r2 * p2
    correlated = total * (F(1) + r1 + r2)
    return total * total / (independent + correlation * (correlated - independent) + F(1e-30))


@kernel
def _pass(source: np.ndarray, out: np.ndarray, offset: int, limit: float, shared: float) -> None:
    """Filter flat planes (two carriers, then their precisions) with taps `offset` apart."""
    inverse_limit, correlation = F(1 / limit**2), F(shared)
    a0, b0, pa0, pb0 = (
        source[0, offset:],
        source[1, offset:],
        source[2, offset:],
        source[3, offset:],
    )
    a1, b1, pa1, pb1 = source[0], source[1], source[2], source[3]
    a2, b2, pa2, pb2 = a0[offset:], b0[offset:], pa0[offset:], pb0[offset:]
    a, b, pa, pb = out[0, offset:], out[1, offset:], out[2, offset:], out[3, offset:]
    for k in range(a2.size):
        da1, db1, da2, db2 = a1[k] - a0[k], b1[k] - b0[k], a2[k] - a0[k], b2[k] - b0[k]
        p0, p1, p2, q0, q1, q2 = pa0[k], pa1[k], pa2[k], pb0[k], pb1[k], pb2[k]
        r1 = _likeness(da1, db1, min(p0, p1), min(q0, q1), inverse_limit)
        r2 = _likeness(da2, db2, min(p0, p2), min(q0, q2), inverse_limit)
        inside = F(p0 > 0)  # the border has no precision, and gains none
        new_a = a0[k] + (r1 * p1 * da1 + r2 * p2 * da2) / (p0 + r1 * p1 + r2 * p2 + F(1e-30))
        new_b = b0[k] + (r1 * q1 * db1 + r2 * q2 * db2) / (q0 + r1 * q1 + r2 * q2 + F(1e-30))
        a[k], b[k] = new_a, new_b
        pa[k] = inside * _precision(p0, p1, p2, r1, r2, correlation)
        pb[k] = inside * _precision(q0, q1, q2, r1, r2, correlation)


def smooth(planes: np.ndarray, scratch: np.ndarray, passes: int) -> None:
    """Smooth four padded planes in place: two carriers, then their precisions."""
    flat, other = planes.reshape(4, -1), scratch.reshape(4, -1)
    for stride, limit, correlation in PASSES[:passes].tolist():
        _pass(flat, other, int(stride), limit, correlation)
        _pass(other, flat, int(stride) * planes.shape[2], limit, correlation)
