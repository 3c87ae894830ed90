"""Pictures of how well a descriptor separates its classes (thesis, figures 6.11 to 6.16)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.feature_selection import f_classif

# With more than these, the grid's panels are too small to read.
COMPONENTS = 4
MAX_PAIRED_VALUES = 10


def pca_plot(features: np.ndarray, labels: np.ndarray) -> Figure:
    """Plot each pair of the first principal components."""
    pca = PCA(min(COMPONENTS, *features.shape), random_state=0)
    points = pca.fit_transform(features)
    names = [f"PC {k} ({share:.0%})" for k, share in enumerate(pca.explained_variance_ratio_, 1)]
    return _pairs(points, labels, names, "Principal components")


def pair_plot(features: np.ndarray, labels: np.ndarray) -> Figure:
    """Plot each pair of values: of a long descriptor, those that best separate the classes."""
    varied = np.flatnonzero(np.ptp(features, axis=0) > 0)
    merit = np.nan_to_num(f_classif(features[:, varied], labels)[0])
    chosen = np.sort(varied[np.argsort(-merit)[:MAX_PAIRED_VALUES]])
    title = f"{len(chosen)} of the descriptor's {features.shape[1]} values"
    return _pairs(features[:, chosen], labels, [f"value {k}" for k in chosen], title)


def _pairs(points: np.ndarray, labels: np.ndarray, names: Sequence[str], title: str) -> Figure:
    side_in = max(1.3 * len(names), 7)
    figure = Figure(figsize=(side_in, side_in))
    grid = figure.add_gridspec(len(names), len(names), hspace=0.08, wspace=0.08)
    classes, indices = np.unique(labels, return_inverse=True)
    # Shuffled, so that no class is drawn over the others.
    order = np.random.default_rng(0).permutation(len(points))
    colours = np.array([f"C{index}" for index in indices])
    low, high = np.percentile(points, (0.5, 99.5), axis=0)
    limits = np.column_stack([low, high]) + np.outer(high - low + 1e-6, (-0.05, 0.05))
    for row, column in zip(*np.tril_indices(len(names)), strict=True):
        axes = figure.add_subplot(grid[row, column], xticks=[], yticks=[], xlim=limits[column])
        if row == column:
            edges = np.linspace(limits[row, 0], limits[row, 1], 30)
            for index, name in enumerate(classes):
                values = points[indices == index, row]
                shares = np.histogram(values, edges)[0] / len(values)
                axes.stairs(shares, edges, color=f"C{index}", label=name)
        else:
            x, y = points[order, column], points[order, row]
            axes.scatter(x, y, s=4, c=colours[order], linewidths=0)
            axes.set_ylim(limits[row])
        axes.set_xlabel(names[column] if row == len(names) - 1 else "")
        axes.set_ylabel(names[row] if column == 0 else "")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc=(0.7, 0.75))
    figure.suptitle(title)
    figure.subplots_adjust(0.06, 0.06, 0.98, 0.94)
    return figure
