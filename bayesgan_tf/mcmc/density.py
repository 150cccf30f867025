"""Evaluates an exact target as a function of one flat position for each chain."""

from typing import NamedTuple

import tensorflow as tf

from bayesgan_tf.mcmc.state import StateLayout
from bayesgan_tf.mcmc.targets import Target, evaluate_target


class Point(NamedTuple):
    """The chains' positions `[chains, size]`, with the target's log density and gradient."""

    position: tf.Tensor
    log_prob: tf.Tensor
    gradient: tf.Tensor


class Density:
    """Evaluates the target at positions `[chains, size]` in the layout's free coordinates.

    The target is always called with the shapes of the layout's state, so it need not support any
    other batch shape.
    """

    def __init__(self, target: Target, layout: StateLayout) -> None:
        self.layout = layout
        free_target = layout.unconstrain_target(target)

        def evaluate_point(position: tf.Tensor) -> Point:
            free_state = layout.unflatten_parts(tf.reshape(position, [*layout.chain_shape, -1]))
            estimate = evaluate_target(free_target, free_state, seed=None)
            gradient = tf.reshape(layout.flatten_parts(estimate.grads), position.shape)
            return create_point(position, tf.reshape(estimate.log_prob, [-1]), gradient)

        # All call sites share one trace.
        self._evaluate_point = tf.function(evaluate_point)

    def __call__(self, position: tf.Tensor) -> Point:
        return self._evaluate_point(position)


def create_point(position: tf.Tensor, log_prob: tf.Tensor, gradient: tf.Tensor) -> Point:
    """Gives each row with a NaN or infinite value a `log_prob` of -inf and a zero gradient."""
    log_prob = tf.cast(log_prob, position.dtype)
    is_finite = tf.math.is_finite(log_prob) & tf.reduce_all(
        tf.math.is_finite(gradient) & tf.math.is_finite(position), axis=-1
    )
    return Point(
        position,
        tf.where(is_finite, log_prob, tf.constant(float("-inf"), log_prob.dtype)),
        tf.where(is_finite[:, None], gradient, tf.zeros_like(gradient)),
    )
