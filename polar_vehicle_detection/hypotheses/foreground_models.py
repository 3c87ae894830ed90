"""The two background models of Kundegorski et al. (2016), for grey levels in any unit.

Each holds flat arrays with one column for each pixel, and learns at a rate given for each pixel.
"""

import numpy as np
from numba import njit

F32 = np.float32
MODES = 3
MATCH_SIGMAS = 3.0
BACKGROUND_WEIGHT = 0.12
NEW_VARIANCE = 4.0  # in units of the noise's
MAX_VARIANCE = 36.0
BINS = 16
# Half of the bins lie within this many noise sigmas of the usual level.
BIN_KNEE = 10.0


class Mixture:
    """A mixture of Gaussians for each pixel (Stauffer and Grimson; Zivkovic), heaviest first."""

    def __init__(self, levels: np.ndarray) -> None:
        self._modes = np.zeros((3 * MODES, levels.size), F32)  # weight, mean, variance of each
        self.reset(np.arange(levels.size), levels)

    @property
    def usual(self) -> np.ndarray:
        """The mean of each pixel's heaviest mode."""
        return self._modes[1]

    def reset(self, where: np.ndarray, levels: np.ndarray) -> None:
        self._modes[0::3, where] = np.eye(MODES, 1)
        self._modes[1::3, where] = levels[where]
        self._modes[2::3, where] = NEW_VARIANCE

    def sigmas(self, levels: np.ndarray, floor: np.ndarray) -> np.ndarray:
        """Return |level - mean| / sqrt(variance + floor) for the nearest background mode."""
        return _mixture_sigmas(self._modes, levels, floor)

    def learn(self, levels: np.ndarray, rates: np.ndarray, noise: float) -> None:
        _mixture_learn(*self._modes, levels, rates, F32(noise**2))


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _mixture_sigmas(modes: np.ndarray, levels: np.ndarray, floor: np.ndarray) -> np.ndarray:
    least = np.full(len(levels), 1e6, F32)
    for mode in range(MODES):
        weight, mean, variance = modes[3 * mode], modes[3 * mode + 1], modes[3 * mode + 2]
        lightest = F32(BACKGROUND_WEIGHT if mode else 0)
        for n in range(len(levels)):
            squared = (levels[n] - mean[n]) ** 2 / (variance[n] + floor[n])
            least[n] = min(least[n], squared if weight[n] >= lightest else F32(1e6))
    return np.sqrt(least)


@njit(fastmath=True, inline="always", error_model="numpy")
def _updated(mode: tuple, level: float, rate: float, noise: float, free: bool) -> tuple:
    """Return the mode after one sample, and whether the sample is still unclaimed."""
    weight, mean, variance = mode
    error = level - mean
    owns = free & (error * error < F32(MATCH_SIGMAS**2) * (variance + noise))
    gained = rate if owns else F32(0)
    # The least weight keeps idle modes from decaying into slow denormal numbers.
    weight = max(weight - rate * weight + gained, F32(1e-9))
    share = gained / weight
    variance = min(variance + share * (error * error - variance), F32(MAX_VARIANCE) * noise)
    return (weight, mean + share * error, max(variance, F32(1e-3) * noise)), free & ~owns


@njit(inline="always")
def _ordered(first: tuple, second: tuple) -> tuple:
    return (second, first) if second[0] > first[0] else (first, second)


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _mixture_learn(
    w0: np.ndarray,
    m0: np.ndarray,
    v0: np.ndarray,
    w1: np.ndarray,
    m1: np.ndarray,
    v1: np.ndarray,
    w2: np.ndarray,
    m2: np.ndarray,
    v2: np.ndarray,
    levels: np.ndarray,
    rates: np.ndarray,
    noise: float,
) -> None:
    # Separate rows and no branches let the compiler take many pixels at a time.
    for n in range(len(levels)):
        level, rate = levels[n], rates[n]
        first, free = _updated((w0[n], m0[n], v0[n]), level, rate, noise, True)
        second, free = _updated((w1[n], m1[n], v1[n]), level, rate, noise, free)
        third, free = _updated((w2[n], m2[n], v2[n]), level, rate, noise, free)
        third = (rate, level, F32(NEW_VARIANCE) * noise) if free else third
        second, third = _ordered(second, third)
        first, second = _ordered(first, second)
        w0[n], m0[n], v0[n] = first
        w1[n], m1[n], v1[n] = second
        w2[n], m2[n], v2[n] = third


class Histograms:
    """A histogram of levels for each pixel (Godbehere, Matsukawa and Goldberg).

    The bins are fine near the pixel's usual level and coarse far from it, so that a few of them
    serve a 16-bit camera. A sample is shared between its two nearest bins.
    """

    def __init__(self, pixels: int) -> None:
        self._counts = np.zeros((BINS, pixels), F32)
        self._totals = np.zeros(pixels, F32)
        self.reset(np.arange(pixels))

    def reset(self, where: np.ndarray) -> None:
        self._counts[:, where] = 0
        self._counts[BINS // 2 - 1 : BINS // 2 + 1, where] = 0.5
        self._totals[where] = 1

    def likelihood(self, places: np.ndarray) -> np.ndarray:
        """Return p(level | background): the share of each histogram at `bin_places`."""
        return _likelihood(self._counts, self._totals, places)

    def learn(self, places: np.ndarray, rates: np.ndarray) -> None:
        _count(self._counts, self._totals, places, rates)


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def bin_places(levels: np.ndarray, usual: np.ndarray, noise: float) -> np.ndarray:
    places, knee = np.empty_like(levels), F32(BIN_KNEE * noise)
    for n in range(len(levels)):
        error = levels[n] - usual[n]
        places[n] = F32((BINS - 1) / 2) + F32((BINS - 1.01) / 2) * error / (abs(error) + knee)
    return places


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _likelihood(counts: np.ndarray, totals: np.ndarray, places: np.ndarray) -> np.ndarray:
    shares = np.empty_like(places)
    for n in range(len(places)):
        low = np.uint32(places[n])
        upper = places[n] - F32(low)
        shares[n] = counts[low, n] + upper * (counts[low + np.uint32(1), n] - counts[low, n])
    return shares / totals


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _count(counts: np.ndarray, totals: np.ndarray, places: np.ndarray, rates: np.ndarray) -> None:
    # New samples weigh ever more, which forgets old ones without touching every bin.
    for n in range(len(places)):
        weight = totals[n] * rates[n] / (F32(1) - rates[n])
        low = np.uint32(places[n])
        upper = weight * (places[n] - F32(low))
        counts[low, n] += weight - upper
        counts[low + np.uint32(1), n] += upper
        totals[n] += weight
        if totals[n] > 1e6:
            for level in range(BINS):
                counts[level, n] = counts[level, n] / totals[n] + F32(1e-12)
            totals[n] = 1
