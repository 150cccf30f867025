"""Fits the exact kernel's mixture to its draws and their gradients (Eqs. 9-11).

Moments are stored in each region's whitened coordinates. There they stay near the identity even for
an ill-conditioned mode, and shrinkage towards the identity retains part of the previous fit.
"""

from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from bayesgan_tf.mcmc.batch_ops import dot, matvec, select_rows
from bayesgan_tf.mcmc.components import Components, compute_score_weights
from bayesgan_tf.mcmc.mixture import Mixture
from bayesgan_tf.mcmc.moves import WhitenedPoint

# The minimum weight of an active region, so that one window without visits does not remove it.
_MIN_WEIGHT = 1e-5


class Moments(NamedTuple):
    """The running moments of the whitened points and of their gradients, since the last fit."""

    points: Mixture
    gradients: Mixture

    @classmethod
    def create_empty(cls, components: Components) -> Self:
        empty = Mixture.from_means(tf.zeros_like(components.means), components.is_diagonal)
        return cls(empty, empty)

    def add_points(
        self, whitened: tf.Tensor, gradients: tf.Tensor, weights: tf.Tensor
    ) -> "Moments":
        """Eq. 10, for points and gradients `[n, regions, size]` with `weights` `[n, regions]`."""
        # A point's whitened coordinates may overflow in a region where its weight is negligible.
        has_weight = weights[..., None] > 1e-6
        whitened, gradients = (
            tf.where(has_weight, values, tf.zeros_like(values)) for values in (whitened, gradients)
        )
        return Moments(
            self.points.update_moments(whitened, weights),
            self.gradients.update_moments(gradients, weights),
        )


def compute_regional_gradients(
    components: Components, current: WhitenedPoint, degrees_of_freedom: float | None
) -> tf.Tensor:
    """Returns the gradient of log(pi r_j) in region j's coordinates, `[chains, regions, size]`.

    With the gradient of log pi alone, overlapping components would converge to the same fit.
    """
    score_weights = compute_score_weights(current.whitened, degrees_of_freedom)
    scores = -score_weights[..., None] * current.whitened
    responsibilities = tf.exp(current.log_responsibilities)[..., None]
    residual = current.point.gradient - components.sum_gradients(responsibilities * scores)
    return components.whiten_gradients(residual) + scores


def refit_components(
    components: Components, moments: Moments, prior_count: tf.Tensor, update_means: bool = True
) -> Components:
    """Solves S Cov(gradient) S = Cov(x), and sets the mean to mean(x) + S mean(gradient).

    For a Gaussian mode that is exact from any `size + 1` points. The current fit counts as
    `prior_count` points, and is kept for each region whose new fit is not finite.
    """
    counts = moments.points.counts
    shrinkage_weight = tf.math.divide_no_nan(counts, counts + prior_count)
    point_cov, gradient_cov = (
        _shrink_covariances(part.covariances, shrinkage_weight) for part in moments
    )
    if components.is_diagonal:
        # A diagonal S is the inverse Hessian only for a coordinate that is independent of the rest,
        # and then `product` is 1. Otherwise a Newton step with S would overshoot, so it is damped.
        ratio, product = point_cov / gradient_cov, point_cov * gradient_cov
        covariances = tf.sqrt(ratio) * tf.minimum(product, 1 / product) ** 2
        factors = components.factors * ratio**0.25
    else:
        covariances, whitened_factors = _solve_riccati(point_cov, gradient_cov)
        factors = components.factors @ whitened_factors
    means = components.means
    if update_means:
        shift = moments.points.means + matvec(covariances, moments.gradients.means)
        means += matvec(components.factors, shrinkage_weight[:, None] * shift)
    fitted = Components.from_factors(components.weights, means, factors)
    sums = [tf.reduce_sum(tf.reshape(part, [counts.shape[0], -1]), -1) for part in fitted]
    return select_rows(tf.math.is_finite(tf.add_n(sums)), fitted, components)


def update_weights(components: Components, masses: tf.Tensor) -> Components:
    """Sets the weights in proportion to `masses`, and merges near-duplicate regions."""
    active_mask = tf.sign(components.weights)
    weights = active_mask * tf.maximum(masses / tf.reduce_sum(masses), _MIN_WEIGHT)
    whitened = components.whiten_points(components.means)
    squared_distances = dot(whitened, whitened)
    log_determinants = components.log_determinants
    is_duplicate = (tf.maximum(squared_distances, tf.transpose(squared_distances)) < 1) & (
        tf.abs(log_determinants[:, None] - log_determinants) < 1
    )
    merge_indices = tf.argmax(tf.cast(is_duplicate, weights.dtype) * weights, axis=-1)
    weights = tf.math.unsorted_segment_sum(weights, merge_indices, weights.shape[0])
    return components._replace(weights=weights / tf.reduce_sum(weights))


def compute_pooled_factor(components: Components) -> tf.Tensor:
    """Returns the Cholesky factor of Eq. 11's covariance, which is the fold move's metric."""
    mean, covariance = Mixture.from_components(components).compute_pooled_moments()
    one = tf.ones([1], mean.dtype)
    return Mixture(one, mean[None], covariance[None], one).to_components().factors[0]


def _shrink_covariances(covariances: tf.Tensor, shrinkage_weight: tf.Tensor) -> tf.Tensor:
    """Interpolates from the identity at `shrinkage_weight` 0 to `covariances` at 1."""
    if covariances.shape.rank == 2:
        return shrinkage_weight[:, None] * (covariances - 1) + 1
    identity = tf.eye(covariances.shape[-1], dtype=shrinkage_weight.dtype)
    return shrinkage_weight[:, None, None] * (covariances - identity) + identity


def _solve_riccati(a: tf.Tensor, b: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the S with S b S = a, which is a (b a)^(-1/2), and its Cholesky factor.

    The Newton-Schulz iteration needs only matrix products, which compile far faster than `eigh`.
    The product squares a first fit's condition number, so it runs in float64.
    """
    dtype = a.dtype
    a, b = tf.cast(a, tf.float64), tf.cast(b, tf.float64)
    identity = tf.eye(a.shape[-1], batch_shape=a.shape[:1], dtype=a.dtype)
    # Rounding can leave the smallest eigenvalues of b negative.
    ridge = 100 * float(np.finfo(dtype.as_numpy_dtype).eps)
    b = tf.linalg.set_diag(b, (1 + ridge) * tf.linalg.diag_part(b))
    product = b @ a
    norm = tf.reduce_max(tf.reduce_sum(tf.abs(product), -1, keepdims=True), -2, keepdims=True)

    def run_iteration(root: tf.Tensor, inverse_root: tf.Tensor, _: tf.Tensor) -> tuple:
        residual = (identity - inverse_root @ root) / 2
        is_unconverged = tf.reduce_any(tf.abs(residual) > 1e-5)
        return root + root @ residual, inverse_root + residual @ inverse_root, is_unconverged

    initial_state = product / norm, identity, True
    _, inverse_root, _ = tf.while_loop(
        lambda *state: state[2], run_iteration, initial_state, maximum_iterations=60
    )
    solution = a @ inverse_root / tf.sqrt(norm)
    return tf.cast(solution, dtype), tf.cast(tf.linalg.cholesky(solution), dtype)
