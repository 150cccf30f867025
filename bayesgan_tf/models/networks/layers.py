"""The DCGAN's layers.

A subclass of a Keras layer gives that layer's results, faster on a CPU. Accelerators run Keras's
implementation, which XLA fuses.
"""

import functools
from collections.abc import Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from bayesgan_tf.models import devices
from bayesgan_tf.models.networks import convolutions
from bayesgan_tf.models.serialization import RenamedLayer, register


@register
class Sharpen(keras.Layer):
    """Approximately whitens photographs, by amplifying their color and high frequencies."""

    def call(self, images: tf.Tensor) -> tf.Tensor:
        gray = tf.reduce_mean(images, axis=-1, keepdims=True)
        images = gray + 3 * (images - gray)
        blurred = tf.nn.avg_pool2d(images, 3, 1, "SAME")
        return 0.5 * blurred + 4 * (images - blurred)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


@register
class DownsampleConv2D(RenamedLayer, keras.layers.Conv2D):
    """A convolution of stride 2."""

    format_1_name = "Halve"

    def __init__(self, filters: int, kernel_size: int, **kwargs: Any) -> None:
        super().__init__(filters, kernel_size, **kwargs | {"strides": 2, "padding": "same"})

    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        if devices.has_accelerator():
            return super().convolution_op(inputs, kernel)
        return convolutions.convolve_strided(inputs, tf.convert_to_tensor(kernel))


@register
class SameSizeConv2D(RenamedLayer, keras.layers.Conv2D):
    """A 3x3 convolution of stride 1."""

    format_1_name = "Keep"

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(filters, **kwargs | {"kernel_size": 3, "padding": "same"})

    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        if devices.has_accelerator():
            return super().convolution_op(inputs, kernel)
        return convolutions.convolve_same_size(inputs, tf.convert_to_tensor(kernel))


@register
class Residual(keras.Layer):
    """Adds the output of a sequence of layers to their input."""

    def __init__(self, branch: Sequence[keras.Layer], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.branch = list(branch)

    def build(self, input_shape: Any) -> None:
        for layer in self.branch:
            if not layer.built:  # Deserialization has built it.
                layer.build(input_shape)
            input_shape = layer.compute_output_shape(input_shape)

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        return inputs + functools.reduce(lambda x, layer: layer(x), self.branch, inputs)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"branch": keras.saving.serialize_keras_object(self.branch)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"branch": keras.saving.deserialize_keras_object(config["branch"])})


@register
class UpsampleConv2D(RenamedLayer, keras.layers.Conv2DTranspose):
    """A transposed convolution of stride 2."""

    format_1_name = "Double"

    def __init__(self, filters: int, kernel_size: int, **kwargs: Any) -> None:
        super().__init__(filters, kernel_size, **kwargs | {"strides": 2, "padding": "same"})

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if devices.has_accelerator():
            return super().call(inputs)
        outputs = convolutions.convolve_transposed(inputs, tf.convert_to_tensor(self.kernel))
        return self.activation(tf.nn.bias_add(outputs, self.bias) if self.use_bias else outputs)


@register
class Pool(keras.layers.MaxPooling2D):
    """Max-pooling that halves the size. XLA has its second derivative only in float32."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"padding": "same"})

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if devices.has_accelerator():
            return tf.cast(super().call(tf.cast(inputs, tf.float32)), inputs.dtype)
        return super().call(inputs)


@register
class BatchNorm(keras.layers.BatchNormalization):
    """Batch normalisation of images in one operation, where Keras makes a dozen passes."""

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if devices.has_accelerator() or not (training and self.trainable):
            return super().call(inputs, training=training)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs, self.gamma.value, self.beta.value, epsilon=self.epsilon
        )
        count = tf.cast(tf.size(inputs) // inputs.shape[-1], variance.dtype)
        variance *= (count - 1) / count  # Keras tracks the variance without Bessel's correction.
        for moving, batch in (self.moving_mean, mean), (self.moving_variance, variance):
            moving.assign(self.momentum * moving + (1 - self.momentum) * batch)
        return outputs
