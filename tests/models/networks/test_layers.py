import keras
import numpy as np
import pytest
import tensorflow as tf

from bayesgan_tf.models.networks import layers

STRIDED = {"strides": 2, "padding": "same"}


def compute_outputs_and_gradients(layer, x):
    """Returns the output, its first and second derivatives, and the layer's statistics."""
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = layer(x, training=True)
            value = tf.reduce_sum(tf.sin(y + tf.range(y.shape[2], dtype=tf.float32)[:, None]))
        first = inner.gradient(value, [x, *layer.trainable_weights])
        penalty = tf.reduce_sum(tf.square(first[0]))
    second = outer.gradient(penalty, layer.trainable_weights)
    return [y, *first, *second, *map(tf.convert_to_tensor, layer.non_trainable_weights)]


@pytest.mark.parametrize(("size", "kernel"), [((4, 4), 4), ((7, 8), 5), ((17, 18), 4)])
@pytest.mark.parametrize(
    "make_pair",
    [
        lambda k: (layers.DownsampleConv2D(3, k), keras.layers.Conv2D(3, k, **STRIDED)),
        lambda k: (layers.UpsampleConv2D(3, k), keras.layers.Conv2DTranspose(3, k, **STRIDED)),
        lambda _: (layers.SameSizeConv2D(3), keras.layers.Conv2D(3, 3, padding="same")),
        lambda _: (layers.BatchNorm(), keras.layers.BatchNormalization()),
    ],
    ids=["downsample", "upsample", "same_size", "batch_norm"],
)
def test_custom_layers_match_keras_layers(make_pair, size, kernel):
    x = tf.random.stateless_normal([5, *size, 2], [0, 0], mean=1.0)
    custom, reference = make_pair(kernel)
    for layer in custom, reference:
        layer.build(x.shape)
    custom.set_weights(reference.get_weights())
    actual = tf.function(compute_outputs_and_gradients, autograph=False)(custom, x)
    for result, expected in zip(actual, compute_outputs_and_gradients(reference, x), strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-3)
