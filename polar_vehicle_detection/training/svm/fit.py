"""Fit linear and RBF support vector machines, with a cross-validated grid search."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.recognition.windows.svm import Svm, squared_distances
from polar_vehicle_detection.runs.checkpoint import Arrays, Checkpoint
from polar_vehicle_detection.runs.workers import SERIAL, Workers

Grid = Literal["scaled", "paper"]
LINEAR_COSTS = 10.0 ** np.arange(-2, 3)
# Gamma is in units of one over the mean squared distance between windows.
SCALED_GAMMAS, SCALED_COSTS = 2.0 ** np.arange(-2, 3), 2.0 ** np.arange(0, 7, 3)
PAPER_GAMMAS, PAPER_COSTS = 2.0 ** np.arange(-15, 4, 2), 2.0 ** np.arange(5, 16, 2)
WINDOWS_TO_SEARCH = 1500
WINDOWS_WORTH_A_CLUSTER, FEATURES_WORTH_A_CLUSTER = 1000, 300
MAX_ITERATIONS = 200_000
NEVER = -50.0  # the log odds of a class that had no windows


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    classes: np.ndarray  # indices
    folds: np.ndarray
    standardise: bool

    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        spread = self.features.std(axis=0) * self.standardise
        return self.features.mean(axis=0), np.where(spread > 1e-9, spread, np.float32(1))

    def scaled(self) -> np.ndarray:
        mean, scale = self.scaling()
        return (self.features - mean) / scale


def balanced_sample(classes: np.ndarray, most: int) -> np.ndarray:
    """Return at most `most` rows, in order, taking from the commonest classes first."""
    order = np.random.default_rng(0).permutation(len(classes))
    ranks = np.empty(len(classes))
    for label in np.unique(classes):
        rows = order[classes[order] == label]
        ranks[rows] = np.arange(len(rows))
    return np.sort(np.argsort(ranks, kind="stable")[:most])


def search_grid(
    examples: Examples, kernel: str, grid: Grid, checkpoint: Checkpoint, workers: Workers = SERIAL
) -> tuple[float, float]:
    """Return the best gamma, which is 0 for a linear SVM, and cost."""
    rows = balanced_sample(examples.classes, WINDOWS_TO_SEARCH)
    features, classes, folds = examples.scaled()[rows], examples.classes[rows], examples.folds[rows]
    distances = squared_distances(features, features)
    if kernel == "linear":
        gammas, costs = np.zeros(1), LINEAR_COSTS
    elif grid == "paper":
        gammas, costs = PAPER_GAMMAS, PAPER_COSTS
    else:
        gammas, costs = SCALED_GAMMAS / max(distances.mean(), 1e-12), SCALED_COSTS
    # A job is a row of the grid, whose points share a kernel. A linear grid has only one row.
    lines = [(gamma, costs) for gamma in gammas if gamma] or [(0.0, c) for c in costs[:, None]]
    jobs = {
        f"grid-{index}": partial(
            _validation_scores, distances if line[0] else features, classes, folds, *line
        )
        for index, line in enumerate(lines)
    }
    slow = features.shape[1] >= FEATURES_WORTH_A_CLUSTER if kernel == "linear" else grid == "paper"
    found = dict(checkpoint.steps(jobs, workers, not slow or len(rows) < WINDOWS_WORTH_A_CLUSTER))
    best = np.argmax([found[name]["merits"] for name in jobs])
    row, column = np.unravel_index(best, (len(gammas), len(costs)))
    return float(gammas[row]), float(costs[column])


def _validation_scores(
    basis: np.ndarray, classes: np.ndarray, folds: np.ndarray, gamma: float, costs: Iterable[float]
) -> Arrays:
    """`basis` holds squared distances, or features if `gamma` is 0."""
    basis = np.exp(-gamma * basis.astype(float)) if gamma else basis
    found = [_held_out_decisions(basis, classes, folds, gamma, cost) for cost in costs]
    return {"merits": np.array([_validation_score(decisions, classes) for decisions in found])}


def fit_svm(
    examples: Examples, class_count: int, gamma: float, cost: float
) -> tuple[Svm, np.ndarray]:
    """Return the SVM, and each window's probabilities from the folds that did not hold it."""
    features, classes = examples.scaled(), examples.classes
    basis = features
    if gamma:
        basis = np.exp(-gamma * squared_distances(features, features).astype(float))
    decisions = _held_out_decisions(basis, classes, examples.folds, gamma, cost)
    coefficients, intercepts = _calibration(decisions, classes, class_count)
    weights, bias = _fit(basis, classes, gamma, cost)
    used = np.flatnonzero(weights.any(axis=1) & bool(gamma))
    zeros = np.zeros(features.shape[1], np.float32)
    svm = Svm(
        *examples.scaling(),
        gamma=np.array(gamma),
        support=features[used],
        step=zeros + 1,
        origin=zeros,
        weights=(weights[used] if gamma else weights) @ coefficients,
        bias=bias @ coefficients + intercepts,
    )
    return svm, softmax(decisions @ coefficients + intercepts, axis=1)


def _fit(
    basis: np.ndarray, classes: np.ndarray, gamma: float, cost: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and bias that take a row of `basis` to a decision for each pair."""
    pairs = list(combinations(np.unique(classes), 2))
    weights, bias = np.zeros((basis.shape[1], len(pairs))), np.zeros(len(pairs))
    for index, pair in enumerate(pairs):
        rows = np.flatnonzero(np.isin(classes, pair))
        with warnings.catch_warnings(), config_context(assume_finite=True):
            warnings.simplefilter("ignore", ConvergenceWarning)  # at the grid's far corners
            if gamma:
                part = basis if len(pairs) == 1 else basis[np.ix_(rows, rows)]
                machine = SVC(C=cost, kernel="precomputed", max_iter=MAX_ITERATIONS)
                machine.fit(part, classes[rows])
                weights[rows[machine.support_], index] = machine.dual_coef_[0]
            else:
                machine = LinearSVC(C=cost, dual=False, tol=1e-3).fit(basis[rows], classes[rows])
                weights[:, index] = machine.coef_[0]
        bias[index] = machine.intercept_[0]
    return weights, bias


def _held_out_decisions(
    basis: np.ndarray, classes: np.ndarray, folds: np.ndarray, gamma: float, cost: float
) -> np.ndarray:
    present = len(np.unique(classes))
    decisions = np.empty((len(classes), present * (present - 1) // 2))
    for fold in np.unique(folds):
        held = folds == fold
        if len(np.unique(classes[~held])) < present:
            raise InputError("a class is in too few recordings to cross-validate; add more")
        columns = basis.compress(~held, axis=1) if gamma else basis
        weights, bias = _fit(columns[~held], classes[~held], gamma, cost)
        decisions[held] = columns[held] @ weights + bias
    return decisions


def _validation_score(decisions: np.ndarray, classes: np.ndarray) -> float:
    """Average precision for two classes; else the balanced accuracy of the pairs' votes."""
    present = np.unique(classes)
    if len(present) == 2:
        return float(average_precision_score(classes == present[1], decisions[:, 0]))
    first, second = np.transpose(list(combinations(present, 2)))
    winners = np.where(decisions > 0, second, first)
    votes = (winners[:, :, None] == present).sum(axis=1)
    return float(balanced_accuracy_score(classes, present[votes.argmax(axis=1)]))


def _calibration(
    decisions: np.ndarray, classes: np.ndarray, class_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Platt scaling, for classes that are equally common: the map from decisions to log odds."""
    # Weights stand in for the cost, whose name differs between releases of scikit-learn.
    weights = 10 * compute_sample_weight("balanced", classes)
    line = LogisticRegression(max_iter=1000).fit(decisions, classes, weights)
    coefficients = np.zeros((decisions.shape[1], class_count))
    intercepts = np.full(class_count, NEVER)
    intercepts[line.classes_] = 0
    fitted = line.classes_[-len(line.coef_) :]
    coefficients[:, fitted], intercepts[fitted] = line.coef_.T, line.intercept_
    return coefficients, intercepts
