"""SGHMC's normal noise, from 16 random bits for each element.

On a CPU, `stateless_normal` costs several times the rest of the update, and far more inside XLA.
So the bits are drawn outside the compiled update, and converted inside it.
"""

import math

import tensorflow as tf


def draw_random_bits(like: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Returns uniform int16 values with the shape of `like`."""
    size = tf.size(like)
    words = tf.random.stateless_uniform([(size + 1) // 2], seed, None, None, tf.int32)
    return tf.reshape(tf.reshape(tf.bitcast(words, tf.int16), [-1])[:size], tf.shape(like))


def convert_bits_to_normal(bits: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Maps int16 values to the medians of 65,536 equiprobable intervals of N(0, 1)."""
    return math.sqrt(2) * tf.math.erfinv((tf.cast(bits, dtype) + 0.5) / 2**15)
