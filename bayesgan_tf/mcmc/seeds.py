"""Derives stateless seeds by arithmetic.

Every stateless operation scrambles its seed, so seeds need only differ. `tf.random.split` runs a
generator of its own, which under XLA costs as much to compile and to run as the draw that follows.
"""

import tensorflow as tf


def derive_seed(seed: tf.Tensor, index: tf.Tensor | int) -> tf.Tensor:
    """Returns a seed that differs for each `index`, and for each sequence of derivations."""
    return seed * 1_000_003 + (index + 1)


def derive_seeds(seed: tf.Tensor, count: int) -> list[tf.Tensor]:
    return [derive_seed(seed, index) for index in range(count)]
