"""Scores for predictions and for generated vectors."""

import math

import numpy as np
from scipy.special import rel_entr, softmax
from scipy.stats import gaussian_kde

from bayesgan_tf.evaluation.projection import PrincipalPlane

CALIBRATION_BINS = 15
_GRID_POINTS = 64
_GRID_PADDING = 3.0
_MIN_KDE_POINTS = 10


def compute_error_percent(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The percentage of examples whose most probable class is not the label."""
    return float(100 * np.mean(probabilities.argmax(axis=-1) != labels))


def compute_class_recalls(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The fraction of each class's examples that are predicted as it, or NaN if it has none."""
    class_count = probabilities.shape[-1]
    correct_counts = np.bincount(labels, probabilities.argmax(axis=-1) == labels, class_count)
    with np.errstate(invalid="ignore"):
        return correct_counts / np.bincount(labels, minlength=class_count)


def compute_balanced_error_percent(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean of each class's error, in percent, over the classes that occur in `labels`."""
    return float(100 * np.nanmean(1 - compute_class_recalls(probabilities, labels)))


def compute_negative_log_likelihood(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean of -log p(label), in nats."""
    label_probabilities = probabilities[np.arange(len(labels)), labels]
    clipped = np.maximum(label_probabilities, np.finfo(np.float32).tiny)
    return float(-np.mean(np.log(clipped), dtype=float))


def compute_calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The expected gap between confidence and accuracy, over equal bins (Guo et al., 2017)."""
    confidence = probabilities.max(axis=-1)
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    gaps = np.bincount(bins, confidence - (probabilities.argmax(axis=-1) == labels))
    return float(np.abs(gaps).sum() / len(labels))


def compute_js_divergence(real: np.ndarray, generated: np.ndarray) -> float:
    """The paper's Jensen-Shannon divergence (Figure 5), in nats, for standardized vectors.

    Both sets are projected onto the real one's principal plane, and their Gaussian kernel density
    estimates are compared on a grid. Differences orthogonal to the plane are ignored.

    The divergence is a sum over disjoint regions. Rows far from the bulk of `real` are therefore
    compared in a further pass, with their own plane, grid and bandwidth. They count in proportion
    to their number, and do not change the estimate for the other rows.
    """
    real_count, generated_count, divergence = len(real), len(generated), 0.0
    while len(real) and len(generated):
        plane = PrincipalPlane(real)
        is_real_inlier, is_generated_inlier = map(plane.find_inliers, (real, generated))
        real_cells, generated_cells = _estimate_cell_counts(
            plane.project_points(real[is_real_inlier]),
            plane.project_points(generated[is_generated_inlier]),
        )
        divergence += _sum_js_terms(real_cells / real_count, generated_cells / generated_count)
        real, generated = real[~is_real_inlier], generated[~is_generated_inlier]
    return divergence + _sum_js_terms(len(real) / real_count, len(generated) / generated_count)


def _estimate_cell_counts(real: np.ndarray, generated: np.ndarray) -> list[np.ndarray]:
    """Distributes each set's number of points over one grid, in proportion to its density."""
    if not len(generated):
        return [np.array([len(real)]), np.array([0])]
    pooled = np.vstack([real, generated])
    # An outlier in the training data shrinks the other standardized rows to a scale far below 1.
    padding = _GRID_PADDING * min(pooled.std(axis=0).max() or 1, 1)
    low, high = pooled.min(axis=0) - padding, pooled.max(axis=0) + padding
    axes = np.linspace(low, high, _GRID_POINTS).T
    grid = np.stack([axis.ravel() for axis in np.meshgrid(*axes)])
    # A collapsed generator has a singular covariance; jitter of a tenth of a cell regularizes it.
    jitter, random = (high - low) / _GRID_POINTS / 10, np.random.default_rng(0)
    counts = []
    for points in real, generated:
        repeated = points.repeat(math.ceil(_MIN_KDE_POINTS / len(points)), axis=0)
        kde = gaussian_kde(random.normal(repeated, jitter).T)
        if (density := kde(grid)).sum() < np.finfo(float).tiny:  # It underflowed in every cell.
            density = softmax(kde.logpdf(grid))
        counts.append(len(points) * (density / density.sum()))
    return counts


def _sum_js_terms(first: np.ndarray | float, second: np.ndarray | float) -> float:
    """The divergence's terms for cells with the probabilities `first` and `second`."""
    mean = np.maximum(np.add(first, second) / 2, np.finfo(float).tiny)
    return max(float(np.sum(rel_entr(first, mean) + rel_entr(second, mean))) / 2, 0.0)
