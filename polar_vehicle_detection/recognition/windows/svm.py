"""A trained support vector machine, as plain arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

COMPACT_LEVELS = 16


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    result = first @ second.T
    result *= -2
    result += np.einsum("ij,ij->i", first, first)[:, None]
    result += np.einsum("ij,ij->i", second, second)
    return np.maximum(result, 0, out=result)


@dataclass(frozen=True)
class Svm:
    """softmax(k(z) weights + bias), where z = (features - mean) / scale.

    k(z) is exp(-gamma |z - s|^2) for each support vector s, or z itself if there are none.
    `weights` and `bias` hold the SVM's decisions and their calibration, multiplied out.
    """

    mean: np.ndarray  # (D,)
    scale: np.ndarray  # (D,)
    gamma: np.ndarray  # ()
    support: np.ndarray  # (S, D); the vectors are support * step + origin
    step: np.ndarray  # (D,)
    origin: np.ndarray  # (D,)
    weights: np.ndarray  # (S or D, classes)
    bias: np.ndarray  # (classes,)

    @cached_property
    def _vectors(self) -> np.ndarray:
        return (self.support * self.step + self.origin).astype(np.float32)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        basis = ((features - self.mean) / self.scale).astype(np.float32)
        if len(self.support):
            basis = np.exp(-self.gamma * squared_distances(basis, self._vectors).astype(float))
        return softmax(basis @ self.weights + self.bias, axis=1)

    def is_consistent(self, length: int, classes: int) -> bool:
        """Say whether the arrays are finite, and suit each other and features of `length`."""
        count = len(self.support)
        shapes = dict.fromkeys(("mean", "scale", "step", "origin"), (length,)) | {
            "gamma": (),
            "support": (count, length),
            "weights": (count or length, classes),
            "bias": (classes,),
        }
        arrays = {name: getattr(self, name) for name in shapes}
        fits = all(a.shape == shapes[name] and np.isfinite(a).all() for name, a in arrays.items())
        return fits and bool(self.gamma >= 0 and (self.scale > 0).all())

    def compact(self) -> "Svm":
        """Round the support vectors to 16 levels, which makes the file about a tenth the size."""
        if not len(self.support):
            return self
        origin = self._vectors.min(axis=0)
        step = np.maximum(np.ptp(self._vectors, axis=0), 1e-12) / (COMPACT_LEVELS - 1)
        support = np.round((self._vectors - origin) / step).astype(np.uint8)
        return replace(self, support=support, step=step, origin=origin)
