"""Maximizes the target by L-BFGS from a batch of points, at one evaluation for each iteration.

TFP's L-BFGS blocks the whole batch on each line search, and is slow to compile.
"""

from typing import NamedTuple

import tensorflow as tf

from bayesgan_tf.mcmc.batch_ops import dot, select_rows
from bayesgan_tf.mcmc.density import Density, Point

_HISTORY_SIZE = 4
_MAX_STEPS = 500
# A run converges when its predicted increase in the log density is below this.
_ABSOLUTE_TOLERANCE = 1e-3


class LBFGSState(NamedTuple):
    """The state of each run.

    Attributes:
        point: The best point so far.
        variance: The inverse of the latest curvature, which estimates the mode's variance.
        has_converged: Whether the run has stopped at a local maximum.
        step_scale: The multiple of the quasi-Newton step to try next.
        history: The latest `(position change, gradient decrease)` pairs, newest first.
    """

    point: Point
    variance: tf.Tensor
    has_converged: tf.Tensor
    step_scale: tf.Tensor
    history: list[tuple[tf.Tensor, tf.Tensor]]


def run_lbfgs(
    density: Density, start: Point, initial_step_length: tf.Tensor, max_active_fraction: tf.Tensor
) -> tuple[tf.Tensor, LBFGSState]:
    """Runs L-BFGS until at most `max_active_fraction` of the runs are unconverged.

    It stops after `_MAX_STEPS` iterations in any case. Returns `(iteration_count, state)`.
    """
    is_in_support = tf.math.is_finite(start.log_prob)

    def run_iteration(index: tf.Tensor, state: LBFGSState) -> tuple[tf.Tensor, LBFGSState]:
        current, direction = state.point, _compute_direction(state)
        tolerance = tf.maximum(1e-6 * tf.abs(current.log_prob), _ABSOLUTE_TOLERANCE)
        predicted_increase = dot(current.gradient, direction) * tf.minimum(state.step_scale, 1)
        is_stationary = predicted_increase < tolerance
        proposed = density(current.position + state.step_scale[:, None] * direction)
        pair = proposed.position - current.position, current.gradient - proposed.gradient
        is_improved = proposed.log_prob > current.log_prob
        is_concave = is_improved & (dot(*pair) > 0)
        inverse_curvature = dot(*pair) / dot(pair[1], pair[1])
        variance, history = select_rows(
            is_concave,
            (inverse_curvature, [pair, *state.history[:-1]]),
            (state.variance, state.history),
        )
        # A run that starts at a narrow mode can estimate its variance only from rejected steps.
        has_overshot = ~is_improved & (dot(*pair) > 0) & tf.equal(dot(*state.history[0]), 0)
        variance = tf.where(has_overshot, tf.minimum(variance, inverse_curvature), variance)
        # Where the log density is convex, as in a heavy tail, the step length grows.
        step_scale = tf.where(
            is_improved, tf.where(~is_concave, 3 * state.step_scale, 1), state.step_scale / 4
        )
        has_converged = is_in_support & is_stationary & (is_concave | ~is_improved)
        best_point = select_rows(is_improved, proposed, current)
        next_state = LBFGSState(best_point, variance, has_converged, step_scale, history)
        return index + 1, select_rows(state.has_converged, state, next_state)

    def should_continue(index: tf.Tensor, state: LBFGSState) -> tf.Tensor:
        active_fraction = tf.reduce_mean(tf.cast(is_in_support & ~state.has_converged, tf.float32))
        return (index < _MAX_STEPS) & (active_fraction > max_active_fraction)

    gradient_norm = tf.norm(start.gradient, axis=-1)
    zeros = tf.zeros_like(start.position)
    initial_state = LBFGSState(
        point=start,
        variance=initial_step_length / tf.maximum(gradient_norm, 1e-3 / initial_step_length),
        has_converged=tf.zeros_like(is_in_support),
        step_scale=tf.ones_like(gradient_norm),
        history=[(zeros, zeros)] * _HISTORY_SIZE,
    )
    return tf.while_loop(should_continue, run_iteration, (0, initial_state))


def _compute_direction(state: LBFGSState) -> tf.Tensor:
    """The two-loop recursion (Nocedal, 1980). A pair of zeros has no effect."""
    direction, coefficients = state.point.gradient, []
    for step, decrease in state.history:
        coefficients.append(tf.math.divide_no_nan(dot(step, direction), dot(step, decrease)))
        direction -= coefficients[-1][:, None] * decrease
    direction *= state.variance[:, None]
    for (step, decrease), coefficient in zip(state.history[::-1], coefficients[::-1], strict=True):
        projection = tf.math.divide_no_nan(dot(decrease, direction), dot(step, decrease))
        direction += (coefficient - projection)[:, None] * step
    return direction
