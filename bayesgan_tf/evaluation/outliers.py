"""Separates the bulk of a set of points from its outliers."""

from typing import NamedTuple

import numpy as np

_SCALE_QUANTILE = 0.75
_RADIUS_FACTOR = 5.0  # For a 1-D Gaussian, the radius is 5.75 standard deviations.
_ROWS_PER_BLOCK = 1000


class InlierBall(NamedTuple):
    """The region outside which a point is an outlier."""

    center: np.ndarray
    radius: float

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Returns a mask of the rows of `points` inside the ball. A non-finite row is outside."""
        return compute_distances(points, self.center) < self.radius


def fit_inlier_ball(points: np.ndarray) -> InlierBall:
    """Centers a ball on the median, with 5 times the upper quartile of the distances as radius.

    It contains three quarters or more of `points`, wherever the rest lie. Distances of 0 are
    excluded, so that a repeated row does not make all others outliers.
    """
    center = np.median(points, axis=0).astype(np.float64)
    distances = compute_distances(points, center)
    if not (positive := distances[distances > 0]).size:
        return InlierBall(center, np.inf)
    scale = np.quantile(positive, _SCALE_QUANTILE, method="inverted_cdf")
    return InlierBall(center, _RADIUS_FACTOR * float(scale))


def compute_distances(points: np.ndarray, center: np.ndarray) -> np.ndarray:
    """Returns each row's Euclidean distance from `center`, without copying all of `points`."""
    blocks = np.split(points, range(_ROWS_PER_BLOCK, len(points), _ROWS_PER_BLOCK))
    return np.concatenate([np.linalg.norm(block - center, axis=1) for block in blocks])
