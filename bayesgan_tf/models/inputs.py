"""Converts one batch of a GAN's input to the networks' units."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf


class Batch(NamedTuple):
    """The real examples of one step.

    Attributes:
        real: Examples, labeled or not.
        labeled: Examples for the class term, or None.
        labels: Their classes, with -1 for no label.
        real_weights: A weight for each of `real`, with mean 1 over the data set, or None.
        label_weights: The same for `labeled`.
    """

    real: tf.Tensor
    labeled: tf.Tensor | None = None
    labels: tf.Tensor | None = None
    real_weights: tf.Tensor | None = None
    label_weights: tf.Tensor | None = None

    def slice_rows(self, rows: slice) -> "Batch":
        return Batch(*(None if field is None else field[rows] for field in self))


def to_network_units(examples: tf.Tensor) -> tf.Tensor:
    """Maps integer images from [0, 255] to [-1, 1]. Floats and vectors are only cast."""
    floats = tf.cast(examples, tf.float32)
    has_pixels = len(examples.shape) > 2 and tf.as_dtype(examples.dtype).is_integer
    return floats / 127.5 - 1 if has_pixels else floats


def unpack_batch(data: Any) -> Batch:
    """Accepts `x`, `(x, y)`, `(x, y, sample_weight)`, or a dict with the fields of `Batch`."""
    x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
    if isinstance(x, dict):
        return Batch(**x)
    return Batch(x, real_weights=weights) if y is None else Batch(x, x, y, weights, weights)


def read_batch(data: Any) -> Batch:
    """Unpacks `data`, and converts each field to the dtype and the units of the networks."""
    real, labeled, labels, *weights = unpack_batch(data)
    weights = [w if w is None else tf.reshape(tf.cast(w, tf.float32), [-1]) for w in weights]
    if labels is not None:
        labeled, labels = to_network_units(labeled), tf.reshape(tf.cast(labels, tf.int32), [-1])
    return Batch(to_network_units(real), labeled, labels, *weights)


def apply_weights(values: tf.Tensor, weights: tf.Tensor | None) -> tf.Tensor:
    """Multiplies per-example `values`, `[..., n]`, by `weights` if there are any."""
    return values if weights is None else values * weights
