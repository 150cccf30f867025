"""The Metropolis-Hastings test, which implements each "if y is accepted" of Algorithm 1."""

import tensorflow as tf


def draw_acceptance(log_accept_ratio: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Returns True with probability min(1, exp(log_accept_ratio)), and False for a NaN ratio."""
    uniform_draws = tf.random.stateless_uniform(
        tf.shape(log_accept_ratio), seed, dtype=log_accept_ratio.dtype
    )
    return tf.math.log(uniform_draws) < log_accept_ratio
