"""The mixture's components in Cholesky form, as the densities and moves use them."""

import math
from typing import NamedTuple, Self

import tensorflow as tf

from bayesgan_tf.mcmc.batch_ops import matvec


class Components(NamedTuple):
    """Each region's weight, mean, and the lower-triangular L for which its covariance is L L'.

    Attributes:
        weights: `[regions]`. A region of weight 0 is unused.
        means: `[regions, size]`.
        factors: L, `[regions, size, size]`, or its diagonal, `[regions, size]`.
        inverses: The inverse of L, in the same form.
    """

    weights: tf.Tensor
    means: tf.Tensor
    factors: tf.Tensor
    inverses: tf.Tensor

    @classmethod
    def from_factors(cls, weights: tf.Tensor, means: tf.Tensor, factors: tf.Tensor) -> Self:
        if factors.shape.rank == 2:
            return cls(weights, means, factors, 1 / factors)
        identity = tf.linalg.diag(tf.ones_like(means))
        return cls(weights, means, factors, tf.linalg.triangular_solve(factors, identity))

    @classmethod
    def create_isotropic(cls, means: tf.Tensor, scales: tf.Tensor, diagonal: bool) -> Self:
        """Returns components with standard deviations `scales`. The first has weight 1."""
        scales = scales[:, None] * tf.ones_like(means)
        factors = (scales, 1 / scales) if diagonal else map(tf.linalg.diag, (scales, 1 / scales))
        return cls(tf.one_hot(0, means.shape[0], dtype=means.dtype), means, *factors)

    @property
    def is_diagonal(self) -> bool:
        return self.factors.shape.rank == 2

    @property
    def log_determinants(self) -> tf.Tensor:
        """log |L|, `[regions]`."""
        diagonals = self.factors if self.is_diagonal else tf.linalg.diag_part(self.factors)
        return tf.reduce_sum(tf.math.log(diagonals), axis=-1)

    def whiten_points(self, points: tf.Tensor) -> tf.Tensor:
        """Maps `[n, size]` to each region's whitened coordinates, `[n, regions, size]`."""
        if self.is_diagonal:
            return self.inverses * (points[:, None] - self.means)
        # One matrix product covers all regions. Its cancellation error is of the order of the
        # rounding error of `points`.
        return _multiply_all_pairs(self.inverses, points) - matvec(self.inverses, self.means)

    def whiten_gradients(self, gradients: tf.Tensor) -> tf.Tensor:
        """Like `whiten_points` for gradients, which transform by L'."""
        if self.is_diagonal:
            return self.factors * gradients[:, None]
        return _multiply_all_pairs(tf.linalg.matrix_transpose(self.factors), gradients)

    def sum_gradients(self, whitened: tf.Tensor) -> tf.Tensor:
        """Maps each region's whitened gradient to state coordinates, and sums them, `[n, size]`."""
        if self.is_diagonal:
            return tf.reduce_sum(self.inverses * whitened, axis=1)
        stacked = tf.reshape(self.inverses, [-1, whitened.shape[2]])
        return tf.reshape(whitened, [-1, stacked.shape[0]]) @ stacked

    def compute_log_probs(
        self, whitened: tf.Tensor, degrees_of_freedom: float | None = None
    ) -> tf.Tensor:
        """Returns each component's log density, `[n, regions]`, as a Gaussian or a Student-t."""
        size, df = whitened.shape[-1], degrees_of_freedom
        squared_norms = tf.reduce_sum(tf.square(whitened), axis=-1)
        if df is None:
            return -0.5 * (squared_norms + size * math.log(2 * math.pi)) - self.log_determinants
        constant = (
            math.lgamma((df + size) / 2) - math.lgamma(df / 2) - size * math.log(df * math.pi) / 2
        )
        log_kernel = (df + size) / 2 * tf.math.log1p(squared_norms / df)
        return constant - log_kernel - self.log_determinants

    def compute_weighted_log_probs(
        self, whitened: tf.Tensor, degrees_of_freedom: float | None = None
    ) -> tf.Tensor:
        """Eq. 4: the log of each term of the mixture's density, `[n, regions]`."""
        log_probs = self.compute_log_probs(whitened, degrees_of_freedom)
        return tf.math.log(self.weights) + log_probs

    def compute_log_responsibilities(
        self, whitened: tf.Tensor, degrees_of_freedom: float | None = None
    ) -> tf.Tensor:
        """Eq. 9 with weighted components, so that an unused region has responsibility 0."""
        return tf.nn.log_softmax(self.compute_weighted_log_probs(whitened, degrees_of_freedom))


def assign_regions(log_responsibilities: tf.Tensor) -> tf.Tensor:
    """Eq. 6: each point's region, `[n]`, which is the one with the highest responsibility."""
    return tf.argmax(log_responsibilities, -1, tf.int32)


def compute_score_weights(whitened: tf.Tensor, degrees_of_freedom: float | None) -> tf.Tensor:
    """Returns the w, `[n, regions]`, for which a component's score at the whitened z is -w z."""
    if degrees_of_freedom is None:
        return tf.ones_like(whitened[..., 0])
    squared_norms = tf.reduce_sum(tf.square(whitened), axis=-1)
    return (degrees_of_freedom + whitened.shape[-1]) / (degrees_of_freedom + squared_norms)


def _multiply_all_pairs(matrices: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
    """Multiplies `[k, size, size]` by `[n, size]` to give `[n, k, size]`, as one matrix product."""
    products = tf.matmul(vectors, tf.reshape(matrices, [-1, matrices.shape[2]]), transpose_b=True)
    return tf.reshape(products, [-1, *matrices.shape[:2]])
