"""The two background models of Kundegorski et al. (2016), for grey levels in any unit.

Each holds flat arrays with one column for each pixel, and learns at a rate given for each pixel.
"""

import numpy as np

from polar_vehicle_detection.compiled.jit import F, inlined, kernel

MODES = 3  # the background, what stands on it, and a spare
WEIGHT, MEAN, VARIANCE = range(3)  # the rows of each mode
MATCH_SIGMAS = 3.0  # as in Zivkovic's model
BACKGROUND_WEIGHT = 0.12  # a mode that is seen for this share of the time is background
NEW_VARIANCE = 4.0  # in units of the noise's
MAX_VARIANCE = 36.0  # so that passing traffic cannot widen a mode until it matches all
BINS = 16
# Half of the bins lie within this many noise sigmas of the background level.
BIN_KNEE = 10.0
# A level is foreground while it holds less than this share of its pixel's histogram.
RARE, RARE_IF_PREDICTED = 0.06, 0.2


class Mixture:
    """A mixture of Gaussians for each pixel (Stauffer and Grimson; Zivkovic), heaviest first."""

    def __init__(self, levels: np.ndarray) -> None:
        self.modes = np.zeros((3 * MODES, levels.size), F)
        self.mean = self.modes[MEAN]  # of the heaviest mode
        self.reset(np.arange(levels.size), levels)

    def reset(self, where: np.ndarray, levels: np.ndarray, noise: float = 1.0) -> None:
        self.modes[WEIGHT::3, where] = np.eye(MODES, 1)
        self.modes[MEAN::3, where] = levels[where]
        self.modes[VARIANCE::3, where] = NEW_VARIANCE * noise**2

    def learn(self, levels: np.ndarray, rates: np.ndarray, noise: float) -> None:
        _mixture_learn(tuple(self.modes), levels, rates, noise)


@inlined
def _updated(mode: tuple, level: float, rate: float, floor: F, free: bool) -> tuple:
    """Return the mode after one sample, and whether the sample is still unclaimed."""
    weight, mean, variance = mode
    error = level - mean
    owns = free & (error * error < F(MATCH_SIGMAS**2) * (variance + floor))
    gained = rate if owns else F(0)
    # The least weight keeps idle modes from decaying into slow denormal numbers.
    weight = max(weight - rate * weight + gained, F(1e-9))
    share = gained / weight
    variance = min(variance + share * (error * error - variance), F(MAX_VARIANCE) * floor)
    return (weight, mean + share * error, max(variance, F(1e-3) * floor)), free & ~owns


@inlined
def _ordered(first: tuple, second: tuple) -> tuple:
    return (second, first) if second[0] > first[0] else (first, second)


@kernel
def _mixture_learn(rows: tuple, levels: np.ndarray, rates: np.ndarray, noise: float) -> None:
    w0, m0, v0, w1, m1, v1, w2, m2, v2 = rows
    floor = F(noise**2)
    # Separate rows and no branches let the compiler take many pixels at a time.
    for n in range(len(levels)):
        level, rate = levels[n], rates[n]
        first, free = _updated((w0[n], m0[n], v0[n]), level, rate, floor, True)
        second, free = _updated((w1[n], m1[n], v1[n]), level, rate, floor, free)
        third, free = _updated((w2[n], m2[n], v2[n]), level, rate, floor, free)
        third = (rate, level, F(NEW_VARIANCE) * floor) if free else third
        second, third = _ordered(second, third)
        first, second = _ordered(first, second)
        w0[n], m0[n], v0[n] = first
        w1[n], m1[n], v1[n] = second
        w2[n], m2[n], v2[n] = third


class Histograms:
    """A histogram of levels for each pixel (Godbehere, Matsukawa and Goldberg).

    The bins are fine near the pixel's background level and coarse far from it, so that a few of
    them serve a 16-bit camera. A sample is shared between its two nearest bins.
    """

    def __init__(self, pixels: int) -> None:
        self.counts = np.zeros((BINS, pixels), F)
        self.totals = np.zeros(pixels, F)
        self.reset(np.arange(pixels))

    def reset(self, where: np.ndarray) -> None:
        self.counts[:, where] = 0
        self.counts[BINS // 2 - 1 : BINS // 2 + 1, where] = 0.5
        self.totals[where] = 1

    def learn(
        self, levels: np.ndarray, background: np.ndarray, rates: np.ndarray, noise: float
    ) -> None:
        _count(self.counts, self.totals, levels, background, rates, noise)


@inlined
def _bin(error: float, noise: float) -> tuple:
    """Return the lower of the two nearest bins, and the upper one's share."""
    place = (BINS - 1) / 2 + (BINS - 1.01) / 2 * error / (abs(error) + BIN_KNEE * noise)
    low = min(max(int(place), 0), BINS - 2)
    return low, place - low


@kernel
def _count(
    counts: np.ndarray,
    totals: np.ndarray,
    levels: np.ndarray,
    background: np.ndarray,
    rates: np.ndarray,
    noise: float,
) -> None:
    # New samples weigh ever more, which forgets old ones without touching every bin.
    for n in range(len(levels)):
        weight = totals[n] * rates[n] / (F(1) - rates[n])
        low, upper = _bin(levels[n] - background[n], noise)
        counts[low, n] += weight * (1 - upper)
        counts[low + 1, n] += weight * upper
        totals[n] += weight
        if totals[n] > 1e6:
            for level in range(BINS):
                counts[level, n] = counts[level, n] / totals[n] + F(1e-12)
            totals[n] = 1


@kernel
def conjunction(
    modes: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    levels: np.ndarray,
    jitter: np.ndarray,
    predicted: np.ndarray,
    noise: float,
    threshold: float,
) -> np.ndarray:
    """Return the weaker model's evidence as uint8, which is 128 or more where both say foreground.

    The mixture's is |level - mean| / sqrt(variance + noise^2 + jitter) for the nearest background
    mode, over `threshold`. The histogram's is Bayes' rule with p(level | foreground) = 1 -
    p(level | background), whose prior is higher where a region is `predicted`.
    """
    evidence = np.empty(len(levels), np.uint8)
    background, variance, floor, scale = (
        modes[MEAN],
        modes[VARIANCE],
        F(noise**2),
        F(128 / threshold),
    )
    for n in range(len(levels)):
        sigmas = abs(levels[n] - background[n]) / np.sqrt(variance[n] + floor + jitter[n])
        evidence[n] = np.int32(min(scale * sigmas, F(255)))
    # The heaviest mode settles most pixels, and the rest of both models can only lower the others.
    for n in range(len(levels)):
        if evidence[n] < 64:
            continue
        least = float(evidence[n])
        for row in range(3, 3 * MODES, 3):
            if modes[row + WEIGHT, n] >= BACKGROUND_WEIGHT:
                sigma = np.sqrt(modes[row + VARIANCE, n] + floor + jitter[n])
                least = min(least, scale * abs(levels[n] - modes[row + MEAN, n]) / sigma)
        low, upper = _bin(levels[n] - background[n], noise)
        share = (counts[low, n] * (1 - upper) + counts[low + 1, n] * upper) / totals[n]
        rare = RARE_IF_PREDICTED if predicted[n] else RARE
        evidence[n] = min(least, 256 * rare / (share + rare))
    return evidence
