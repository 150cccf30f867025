"""Finds the inputs, the outputs and the layers of a user's Keras model."""

import math
import warnings
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

type OutputRange = Literal["unbounded", "simplex", "unit_interval", "bounded"]

_PROBE_COUNT = 24
_MAX_FEATURE_MAGNITUDE = 20.0  # A feature's root mean square.


def probe_outputs(network: keras.Model, input_shape: Any) -> tuple[int, OutputRange]:
    """Returns the number of a network's outputs, and their range under random weights.

    Unlike the last layer's config, this finds a final activation in any kind of model.
    """
    random = np.random.default_rng(0)

    def draw_inputs(shape: tuple[int | None, ...]) -> tf.Tensor:
        return tf.constant(random.random([2, *(size or 32 for size in shape)]), tf.float32)

    def draw_weight(variable: keras.Variable) -> np.ndarray:
        scale = 2 / math.sqrt(math.prod(variable.shape[:-1]))
        return random.normal(0, scale, variable.shape).astype(variable.dtype)

    inputs = keras.tree.map_shape_structure(draw_inputs, input_shape)
    shapes = [tuple(output.shape[1:]) for output in tf.nest.flatten(network(inputs))]
    if len(shapes) != 1 or len(shapes[0]) > 1:
        raise ValueError(
            f"The network {network.name!r} must return one vector for each row, but it returns "
            f"shapes {shapes}. End it with a Flatten or a Concatenate layer."
        )
    if not network.trainable_variables:
        raise ValueError(f"The network {network.name!r} has no trainable weights to sample.")
    output_count, values = math.prod(shapes[0]), np.zeros([0])
    buffers = [variable.value for variable in network.non_trainable_variables]
    for _ in range(_PROBE_COUNT):
        weights = [draw_weight(variable) for variable in network.trainable_variables]
        outputs = tf.nest.flatten(network.stateless_call(weights, buffers, inputs)[0])[0]
        values = np.append(values, tf.cast(outputs, tf.float32))
        if values.min() < 0 and np.abs(values).max() > 1:
            return output_count, "unbounded"
    if values.min() < 0 or values.max() > 1:
        return output_count, "bounded"
    is_simplex = np.allclose(values.reshape(-1, output_count).sum(axis=-1), 1, atol=0.02)
    return output_count, "simplex" if is_simplex else "unit_interval"


def get_declared_shape(network: keras.Model) -> Any:
    """Returns the row shape of each `keras.Input`, or None if the network has none."""
    if not hasattr(network, "input_shape"):
        return None
    if isinstance(network, keras.Function) and isinstance(network.input, dict):
        return {name: tensor.shape[1:] for name, tensor in network.input.items()}
    return keras.tree.map_shape_structure(lambda shape: shape[1:], network.input_shape)


def list_layers(network: keras.Layer) -> list[keras.Layer]:
    """Returns the layers of a graph of layers, recursively. A subclassed model is one layer."""
    if not isinstance(network, keras.Sequential | keras.Function):
        return [network]
    return [layer for child in network.layers for layer in list_layers(child)]


def warn_if_unstandardized(network: keras.Model, x: Any) -> None:
    """Warns if a Dense layer receives features far from unit scale."""
    layers = [layer for layer in list_layers(network) if type(layer) is not keras.layers.InputLayer]
    if not (isinstance(x, np.ndarray) and isinstance(layers[0], keras.layers.Dense)):
        return
    magnitude = np.sqrt(np.square(x[:1000], dtype=np.float64).mean(axis=0).max())
    if magnitude > _MAX_FEATURE_MAGNITUDE:
        warnings.warn(
            f"A feature of x has a root mean square of {magnitude:.3g}, but the prior assumes "
            "about 1. Standardize x, or start the network with an adapted Normalization layer.",
            stacklevel=4,
        )
