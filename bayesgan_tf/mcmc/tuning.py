"""Tunes the Hamiltonian moves' step sizes and trajectory length by stochastic approximation."""

import math
from typing import NamedTuple, Self

import tensorflow as tf

from bayesgan_tf.mcmc.batch_ops import dot
from bayesgan_tf.mcmc.moves import Trajectory

_TARGET_ACCEPT_PROB = 0.9
_MAX_LEAPFROG_STEPS = 128
# Near the optimal mean duration for a standard normal. A less Gaussian mode needs a longer one.
_MIN_LOG_DURATION = math.log(1.75)


class Tuning(NamedTuple):
    """Settings in whitened coordinates, where a well-fitted mode is a standard normal.

    Attributes:
        log_step_sizes: One for each region's local move, followed by the fold move's.
        log_duration: The log of a trajectory's mean duration.
        gradient_mean_square: The running mean square of the gradient in `log_duration`.
    """

    log_step_sizes: tf.Tensor
    log_duration: tf.Tensor
    gradient_mean_square: tf.Tensor

    @classmethod
    def from_step_size(cls, step_size: tf.Tensor, num_modes: int) -> Self:
        log_duration = tf.constant(_MIN_LOG_DURATION, step_size.dtype)
        return cls(tf.fill([num_modes + 1], tf.math.log(step_size)), log_duration, 0 * step_size)

    def compute_mean_step_size(self, weights: tf.Tensor) -> tf.Tensor:
        """Returns the weighted geometric mean of the regions' step sizes."""
        return tf.exp(dot(weights, self.log_step_sizes[:-1]))

    def draw_length(self, step_size: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns a number of leapfrog steps for all chains, and a factor for their step sizes.

        Both are random, which prevents periodic trajectories.
        """
        uniform_draws = tf.random.stateless_uniform([2], seed, dtype=step_size.dtype)
        length = (0.5 + uniform_draws[0]) * tf.exp(self.log_duration) / step_size
        num_steps = tf.clip_by_value(tf.round(length), 1, _MAX_LEAPFROG_STEPS)
        return tf.cast(num_steps, tf.int32), 0.8 + 0.4 * uniform_draws[1]

    def update_settings(
        self, trajectory: Trajectory, metric_index: tf.Tensor, weights: tf.Tensor, step: tf.Tensor
    ) -> "Tuning":
        """Adapts to one step, in which each chain used `log_step_sizes[metric_index]`."""
        dtype, metric_count = weights.dtype, self.log_step_sizes.shape[0]
        gain = (1 + tf.cast(step, dtype)) ** -0.6
        # Leaving the region also lowers the acceptance, but that does not depend on the step size.
        energy_error = trajectory.energy_error
        accept_prob = tf.where(
            tf.math.is_finite(energy_error), tf.exp(-tf.nn.relu(energy_error)), 0
        )
        metric_mask = tf.one_hot(metric_index, metric_count, dtype=dtype)
        errors = tf.linalg.matvec(metric_mask, accept_prob - _TARGET_ACCEPT_PROB, transpose_a=True)
        chain_counts = tf.maximum(tf.reduce_sum(metric_mask, 0), 1)
        log_step_sizes = self.log_step_sizes + 2 * gain * errors / chain_counts

        is_local = metric_index < metric_count - 1
        gradient = tf.reduce_mean(tf.where(is_local, _compute_chees_gradient(trajectory), 0))
        mean_square = self.gradient_mean_square
        mean_square += tf.maximum(gain**2, 0.05) * (gradient**2 - mean_square)
        normalized_gradient = tf.math.divide_no_nan(gradient, tf.sqrt(mean_square))
        log_duration = self.log_duration + gain * normalized_gradient
        max_log_duration = tf.math.log(_MAX_LEAPFROG_STEPS * self.compute_mean_step_size(weights))
        log_duration = tf.maximum(tf.minimum(log_duration, max_log_duration), _MIN_LOG_DURATION)
        return Tuning(tf.clip_by_value(log_step_sizes, -20, 1), log_duration, mean_square)


def _compute_chees_gradient(trajectory: Trajectory) -> tf.Tensor:
    """Returns the gradient, in the log duration, of the squared change in a trajectory's radius.

    That is the ChEES criterion (Hoffman, Radul and Sountsov, 2021), which is largest where second
    moments mix fastest. This variant takes the logarithm of the radius, so that heavy tails cannot
    dominate, and divides by the square root of the duration, for the cost of the gradients.
    """
    start, end = trajectory.start, trajectory.end
    accept_prob = tf.exp(tf.minimum(trajectory.log_accept_ratio, 0))
    start_square, end_square = (start.shape[-1] + dot(point, point) for point in (start, end))
    change = tf.math.log(end_square / start_square)
    gradient = accept_prob * change * (4 * dot(end, trajectory.velocity) / end_square - change / 2)
    return tf.where(tf.math.is_finite(gradient), gradient, 0)
