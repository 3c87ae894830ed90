"""A figure for each measure."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polar_vehicle_detection.evaluation.average_precision import PrecisionRecall
from polar_vehicle_detection.evaluation.confusion import Confusion
from polar_vehicle_detection.evaluation.position import PositionErrors, coverage
from polar_vehicle_detection.evaluation.roc import Roc

MIN_PLOTTED_FALSE_RATE = 1e-4  # a log scale cannot show 0
BAND_M = 10


def precision_recall_plot(curve: PrecisionRecall) -> Figure:
    figure, axes = _figure("Recall", "Precision", f"AP {curve.average_precision:.3f}")
    axes.step(np.r_[0, curve.recall], np.r_[curve.precision.max(initial=0), curve.precision])
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    return figure


def roc_plot(curves: Mapping[str, Roc]) -> Figure:
    """The false rate is on a log scale, as in the thesis, since useful rates are small."""
    figure, axes = _figure("False positive rate", "True positive rate", "ROC")
    for name, roc in curves.items():
        false_rates = np.maximum(roc.false_rates, MIN_PLOTTED_FALSE_RATE)
        if len(np.unique(np.c_[roc.false_rates, roc.true_rates], axis=0)) <= 3:  # a plain mask
            axes.plot(false_rates[1], roc.true_rates[1], "o", label=_plain(name), clip_on=False)
        else:
            axes.plot(false_rates, roc.true_rates, label=f"{_plain(name)} (area {roc.area:.3f})")
    chance = np.geomspace(MIN_PLOTTED_FALSE_RATE, 1)
    axes.plot(chance, chance, ":", color="grey", label="chance")
    axes.set(xscale="log", xlim=(MIN_PLOTTED_FALSE_RATE, 1), ylim=(0, 1.02))
    axes.legend(fontsize="small")
    return figure


def hota_plot(curves: Mapping[str, np.ndarray]) -> Figure:
    figure, axes = _figure("IoU needed for a match", "Score", "Tracking")
    for name in ("HOTA", "DetA", "AssA"):
        axes.plot(curves["IoU"], curves[name], label=f"{name} {curves[name].mean():.3f}")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.legend()
    return figure


def confusion_plot(confusion: Confusion) -> Figure:
    figure, axes = _figure("Given type", "True type", "Types (shaded by share of each row)")
    shares = confusion.counts / confusion.counts.sum(axis=1, keepdims=True)
    axes.grid(False)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(shares.shape[1]), [_plain(name) for name in confusion.given_names])
    axes.set_yticks(range(shares.shape[0]), [_plain(name) for name in confusion.rows])
    for (row, column), count in np.ndenumerate(confusion.counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
    return figure


def position_plots(errors: PositionErrors) -> dict[str, Callable[[], Figure]]:
    """Return the means to draw each figure that these errors allow."""
    by_distance = partial(_by_distance, errors.distance_m)
    figures = {"range": partial(by_distance, errors.range_m, "Range error (m)")}
    if np.isfinite(errors.velocity_mps).any():
        figures["velocity"] = partial(by_distance, errors.velocity_mps, "Velocity error (m/s)")
    if errors.consistency():
        figures["consistency"] = partial(_consistency, errors)
    return dict(figures)


def _consistency(errors: PositionErrors) -> Figure:
    figure, axes = _figure("Stated probability", "Share of truth inside", "Uncertainty")
    stated = np.linspace(0, 0.999, 100)
    for name, (nees, degrees) in errors.consistency().items():
        axes.plot(stated, coverage(nees, degrees, stated), label=name)
    axes.plot([0, 1], [0, 1], ":", color="grey", label="ideal; below it is overconfident")
    axes.legend()
    return figure


def _by_distance(distance_m: np.ndarray, values: np.ndarray, label: str) -> Figure:
    figure, axes = _figure("True range (m)", label, "Error by distance")
    distance_m, values = distance_m[np.isfinite(values)], values[np.isfinite(values)]
    axes.plot(distance_m, values, ".", markersize=2, alpha=0.3, label="each box")
    bands = distance_m // BAND_M
    middles = [np.median(distance_m[bands == band]) for band in np.unique(bands)]
    low, median, high = np.transpose(
        [np.percentile(values[bands == band], (5, 50, 95)) for band in np.unique(bands)]
    )
    axes.plot(middles, median, "o-", color="C1", label="median")
    axes.fill_between(middles, low, high, color="C1", alpha=0.2, label="5% to 95%")
    axes.legend()
    return figure


def _figure(x_label: str, y_label: str, title: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6, 4.5), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, title=title)
    axes.grid(alpha=0.3)
    return figure, axes


def _plain(name: str) -> str:
    """Keep Matplotlib from reading a user's name as mathematics."""
    return name.replace("$", r"\$").replace("_", " ")
