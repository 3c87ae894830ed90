"""ROC curves of windows or pixels, by scikit-learn."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import auc, roc_curve

from polar_vehicle_detection.errors import InputError

QUOTED_FALSE_RATES = (0.001, 0.01, 0.1)


@dataclass(frozen=True)
class Roc:
    false_rates: np.ndarray
    true_rates: np.ndarray
    thresholds: np.ndarray

    @classmethod
    def of(
        cls, is_vehicle: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
    ) -> "Roc":
        if len(np.unique(is_vehicle)) < 2:
            raise InputError("a ROC curve needs both vehicles and background")
        return cls(*roc_curve(is_vehicle, scores, sample_weight=weights, drop_intermediate=False))

    @property
    def area(self) -> float:
        return float(auc(self.false_rates, self.true_rates))

    def true_rate_at(self, false_rate: float) -> float:
        """Return the best true rate of any threshold that keeps within `false_rate`."""
        return float(self.true_rates[self.false_rates <= false_rate].max())

    def summary(self) -> dict[str, object]:
        """The metric is the least sqrt(fpR^2 + (tpR - 1)^2) of any threshold (thesis 7.13)."""
        distances = np.hypot(self.false_rates, 1 - self.true_rates)
        best = int(distances[1:].argmin()) + 1  # the first threshold is infinite
        return {
            "area": self.area,
            "metric": float(distances[best]),
            "best_threshold": float(self.thresholds[best]),
            "true_rate_at_false_rate": {str(r): self.true_rate_at(r) for r in QUOTED_FALSE_RATES},
        }
