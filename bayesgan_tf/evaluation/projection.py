"""The 2-D projection in which vectors are compared and plotted."""

import numpy as np
from sklearn.decomposition import PCA

from bayesgan_tf.evaluation.outliers import InlierBall, fit_inlier_ball

# In root mean square distances, so that every cluster with 1% or more of the rows is inside. A
# quantile would exclude small clusters, since the principal components point toward them.
_PROJECTED_RADIUS = 10.0


class PrincipalPlane:
    """The first two principal components of the real vectors, fitted without their outliers."""

    def __init__(self, real: np.ndarray) -> None:
        self._full_ball = fit_inlier_ball(real)
        inliers = real[self._full_ball.contains(real)].astype(np.float64)
        with np.errstate(invalid="ignore", divide="ignore"):  # Constant rows have no variance.
            pca = PCA(min(2, *inliers.shape), random_state=0).fit(inliers)
        self._mean, self._components = pca.mean_, pca.components_
        spread = np.sqrt(np.mean(np.sum(self.project_points(inliers) ** 2, axis=1)))
        radius = _PROJECTED_RADIUS * spread or np.inf
        self._projected_ball = InlierBall(np.zeros(len(self._components)), radius)

    def project_points(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # An infinite row projects to NaN.
            return (points - self._mean) @ self._components.T

    def find_inliers(self, points: np.ndarray) -> np.ndarray:
        """Returns a mask of the rows near the real ones, in all dimensions and in the plane."""
        is_near_in_plane = self._projected_ball.contains(self.project_points(points))
        return self._full_ball.contains(points) & is_near_in_plane
