"""The adaptive Gaussian mixture that partitions the state space into regions (Eqs. 4, 10, 11)."""

import math
from typing import NamedTuple, Self

import tensorflow as tf

from bayesgan_tf.mcmc.components import Components

# Eq. 10's first covariances are singular. These keep them positive definite at any scale.
_RELATIVE_RIDGE = 1e-4
_ABSOLUTE_RIDGE = 1e-12


class Mixture(NamedTuple):
    """Eq. 4: a mixture of Gaussians, one for each region.

    Attributes:
        weights: The paper's psi, `[regions]`, which sums to 1.
        means: `[regions, size]`.
        covariances: `[regions, size, size]`, or their diagonals, `[regions, size]`.
        counts: The total responsibility accumulated in each region's moments, `[regions]`.
    """

    weights: tf.Tensor
    means: tf.Tensor
    covariances: tf.Tensor
    counts: tf.Tensor

    @classmethod
    def from_means(cls, means: tf.Tensor, diagonal: bool) -> Self:
        """Returns equally weighted regions at `means`, with zero covariances and counts."""
        counts = tf.zeros_like(means[:, 0])
        variances = tf.zeros_like(means)
        covariances = variances if diagonal else tf.linalg.diag(variances)
        return cls(tf.nn.softmax(counts), means, covariances, counts)

    @classmethod
    def from_components(cls, components: Components) -> Self:
        """Returns the mixture whose covariances are L L', with zero counts."""
        weights, means, factors, _ = components
        if components.is_diagonal:
            covariances = tf.square(factors)
        else:
            covariances = tf.matmul(factors, factors, transpose_b=True)
        return cls(weights, means, covariances, tf.zeros_like(weights))

    @property
    def is_diagonal(self) -> bool:
        return self.covariances.shape.rank == 2

    def to_components(self) -> Components:
        """Adds a ridge to the covariances, and returns their Cholesky form."""
        variances = self.covariances if self.is_diagonal else tf.linalg.diag_part(self.covariances)
        variances = variances * (1 + _RELATIVE_RIDGE) + _ABSOLUTE_RIDGE
        if self.is_diagonal:
            return Components.from_factors(self.weights, self.means, tf.sqrt(variances))
        factors = tf.linalg.cholesky(tf.linalg.set_diag(self.covariances, variances))
        return Components.from_factors(self.weights, self.means, factors)

    def compute_component_log_probs(self, points: tf.Tensor) -> tf.Tensor:
        """Returns log N(x; mean_j, covariance_j), `[n, regions]`, for points `[n, size]`."""
        components = self.to_components()
        return components.compute_log_probs(components.whiten_points(points))

    def update_moments(
        self, points: tf.Tensor, responsibilities: tf.Tensor, memory: tf.Tensor | float = math.inf
    ) -> "Mixture":
        """Eq. 10: updates the running means and covariances with new points.

        With infinite `memory` the result equals the weighted moments of all points so far.

        Args:
            points: `[n, 1, size]` if the regions share the points, or else `[n, regions, size]`.
            responsibilities: `[n, regions]`.
            memory: The maximum count. Beyond it, the weights of old points decay exponentially.
        """
        new_counts = tf.reduce_sum(responsibilities, axis=0)
        counts = tf.maximum(tf.minimum(self.counts + new_counts, memory), new_counts)
        gains = tf.math.divide_no_nan(responsibilities, counts)
        offsets = points - self.means
        shift = tf.reduce_sum(gains[..., None] * offsets, axis=0)
        decay = 1 - tf.reduce_sum(gains, axis=0)
        # Relative to the new mean, the old mean is at -shift and the new points at offsets - shift.
        covariances = self._scale_covariances(
            decay, self.covariances + self._compute_outer_products(shift)
        )
        residuals = offsets - shift
        if self.is_diagonal:
            covariances += tf.reduce_sum(gains[..., None] * tf.square(residuals), axis=0)
        else:
            covariances += tf.einsum("nkd,nke->kde", gains[..., None] * residuals, residuals)
        return Mixture(self.weights, self.means + shift, covariances, counts)

    def compute_pooled_moments(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Eq. 11: the mean and covariance across all regions.

        They follow from the regions' moments by the law of total variance, so they are not stored.
        """
        mean = tf.linalg.matvec(self.means, self.weights, transpose_a=True)
        second_moments = self.covariances + self._compute_outer_products(self.means - mean)
        return mean, tf.reduce_sum(self._scale_covariances(self.weights, second_moments), axis=0)

    def _compute_outer_products(self, vectors: tf.Tensor) -> tf.Tensor:
        if self.is_diagonal:
            return tf.square(vectors)
        return vectors[..., :, None] * vectors[..., None, :]

    def _scale_covariances(self, scales: tf.Tensor, covariances: tf.Tensor) -> tf.Tensor:
        return covariances * (scales[..., None] if self.is_diagonal else scales[..., None, None])
