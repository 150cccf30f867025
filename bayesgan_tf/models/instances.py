"""One Keras network, evaluated under several sets of weights."""

import copy
import math
from typing import Any

import keras
import tensorflow as tf


class NetworkInstances:
    """Calls `network` statelessly, with one row of `position` as its trainable weights.

    Args:
        network: The architecture. Its own variables are never read or assigned.
        position: The flattened trainable weights, `[instances, size]`.
        buffers: The non-trainable values, such as batch-norm statistics, each `[instances, ...]`.
    """

    def __init__(self, network: keras.Model, position: tf.Tensor, buffers: list[tf.Tensor]) -> None:
        self.network = network
        self.position = position
        count = position.shape[0]
        shapes = [variable.shape for variable in network.trainable_variables]
        # With one split for all instances, the gradient is one concatenation.
        sizes = [math.prod(shape) for shape in shapes]
        parts = iter(tf.split(tf.reshape(position, [-1]), sizes * count))
        self._weights = [[tf.reshape(next(parts), shape) for shape in shapes] for _ in range(count)]
        self._buffers = [[buffer[index] for buffer in buffers] for index in range(count)]

    def __len__(self) -> int:
        return len(self._weights)

    def __call__(self, index: int, inputs: Any, training: bool, update_buffers: bool) -> Any:
        """Runs instance `index`, and with `update_buffers` keeps its new non-trainable values."""
        outputs, buffers = self.network.stateless_call(
            self._weights[index], self._buffers[index], inputs, training=training
        )
        if update_buffers:
            self._buffers[index][:] = buffers
        return outputs

    def select_instance(self, index: int) -> "NetworkInstances":
        """Returns a view of one instance, which shares its buffers with this object."""
        view = copy.copy(self)
        view._weights, view._buffers = [self._weights[index]], [self._buffers[index]]
        return view

    @property
    def buffers(self) -> list[tf.Tensor]:
        return [tf.stack(rows) for rows in zip(*self._buffers, strict=True)]
