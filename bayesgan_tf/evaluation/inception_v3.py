"""Inception v3 (Szegedy et al., 2016) in Keras, for torchvision's weights.

`keras.applications.InceptionV3` cannot load them: its batch norms have no scale, and its average
pools exclude the padding from the count.
"""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

_INPUT_SIZE = 299
_BATCH_NORM_EPSILON = 1e-3
# These layers have no padding. Nor has a layer of stride 2, whose name here ends in "/2".
_UNPADDED_LAYERS = ("Conv2d_2a_3x3", "Conv2d_4a_3x3")


def build_inception_v3(weights: Mapping[str, np.ndarray], dtype: str = "float32") -> keras.Model:
    """Maps RGB images of any size, in [-1, 1], to `pool_3` (2,048) and `logits` (1,000)."""
    images = keras.Input([None, None, 3])
    x = layers.Resizing(_INPUT_SIZE, _INPUT_SIZE, dtype="float32")(images)
    stem = _BlockBuilder(weights, "", dtype)
    x = stem.apply_layers(x, "Conv2d_1a_3x3/2", "Conv2d_2a_3x3", "Conv2d_2b_3x3")
    x = stem.apply_max_pool(x)
    x = stem.apply_max_pool(stem.apply_layers(x, "Conv2d_3b_1x1", "Conv2d_4a_3x3"))
    for build_branches, names in [
        (_BlockBuilder.build_mixed_35, "5b 5c 5d"),
        (_BlockBuilder.build_reduction_35, "6a"),
        (_BlockBuilder.build_mixed_17, "6b 6c 6d 6e"),
        (_BlockBuilder.build_reduction_17, "7a"),
        (_BlockBuilder.build_mixed_8, "7b 7c"),
    ]:
        for name in names.split():
            branches = build_branches(_BlockBuilder(weights, f"Mixed_{name}.branch", dtype), x)
            x = layers.Concatenate(dtype=dtype)(branches)
    features = layers.GlobalAveragePooling2D(dtype="float32")(x)
    logits = (head := layers.Dense(1000, dtype="float32"))(features)
    head.set_weights([weights["fc.weight"].T, weights["fc.bias"]])
    return keras.Model(images, {"pool_3": features, "logits": logits})


class _BlockBuilder:
    """Builds the layers whose weights' names start with `prefix`. Suffixes are grid sizes."""

    def __init__(self, weights: Mapping[str, np.ndarray], prefix: str, dtype: str) -> None:
        self.weights, self.prefix, self.dtype = weights, prefix, dtype

    def build_mixed_35(self, x: Any) -> list[Any]:
        branch_5x5 = self.apply_layers(x, *_list_names("5x5", 2))
        branch_3x3 = self.apply_layers(x, *_list_names("3x3dbl", 3))
        return [self.apply_layers(x, "1x1"), branch_5x5, branch_3x3, self.apply_layers(x, "_pool")]

    def build_reduction_35(self, x: Any) -> list[Any]:
        branch_3x3 = self.apply_layers(x, *_list_names("3x3dbl", 2), "3x3dbl_3/2")
        return [self.apply_layers(x, "3x3/2"), branch_3x3, self.apply_max_pool(x)]

    def build_mixed_17(self, x: Any) -> list[Any]:
        single = self.apply_layers(x, *_list_names("7x7", 3))
        double = self.apply_layers(x, *_list_names("7x7dbl", 5))
        return [self.apply_layers(x, "1x1"), single, double, self.apply_layers(x, "_pool")]

    def build_reduction_17(self, x: Any) -> list[Any]:
        branch_7x7 = self.apply_layers(x, *_list_names("7x7x3", 3), "7x7x3_4/2")
        return [self.apply_layers(x, "3x3_1", "3x3_2/2"), branch_7x7, self.apply_max_pool(x)]

    def build_mixed_8(self, x: Any) -> list[Any]:
        single = self.apply_layers(x, "3x3_1")
        double = self.apply_layers(x, *_list_names("3x3dbl", 2))
        return [
            self.apply_layers(x, "1x1"),
            *(self.apply_layers(single, f"3x3_2{suffix}") for suffix in "ab"),
            *(self.apply_layers(double, f"3x3dbl_3{suffix}") for suffix in "ab"),
            self.apply_layers(x, "_pool"),
        ]

    def apply_max_pool(self, x: Any) -> Any:
        return layers.MaxPool2D(3, 2, dtype=self.dtype)(x)

    def apply_layers(self, x: Any, *names: str) -> Any:
        for name in names:
            name, stride_suffix, _ = name.partition("/2")
            padding = "VALID" if stride_suffix or name in _UNPADDED_LAYERS else "SAME"
            kernel, bias = self._fold_batch_norm(self.prefix + name)
            stride = 2 if stride_suffix else 1
            x = _FrozenConv2D(kernel, bias, stride, padding, name == "_pool", self.dtype)(x)
        return x

    def _fold_batch_norm(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A convolution's kernel and bias, with the batch norm that follows folded into them."""
        scale, shift, mean, variance = (
            self.weights[f"{name}.bn.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = scale / np.sqrt(variance + _BATCH_NORM_EPSILON)
        kernel = self.weights[f"{name}.conv.weight"].transpose(2, 3, 1, 0)
        return kernel * scale, shift - mean * scale


class _FrozenConv2D(keras.Layer):
    """A convolution and a ReLU. The kernel is a constant, so oneDNN reorders it only once."""

    def __init__(
        self,
        kernel: np.ndarray,
        bias: np.ndarray,
        stride: int,
        padding: str,
        has_pooling: bool,
        dtype: str,
    ) -> None:
        super().__init__(dtype=dtype)
        self.kernel, self.bias = (tf.cast(value, self.compute_dtype) for value in (kernel, bias))
        self.stride, self.padding, self.has_pooling = stride, padding, has_pooling

    def call(self, x: tf.Tensor) -> tf.Tensor:
        x = tf.nn.conv2d(x, self.kernel, self.stride, self.padding)
        if self.has_pooling:
            # The pool commutes with this 1x1 convolution, and has fewer channels after it.
            x = tf.nn.avg_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 1, "VALID")
        return tf.nn.relu(tf.nn.bias_add(x, self.bias))

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return None, None, None, self.kernel.shape[-1]


def _list_names(name: str, count: int) -> list[str]:
    return [f"{name}_{number}" for number in range(1, count + 1)]
