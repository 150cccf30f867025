"""Convolutions of stride 1 or 2 with "same" padding, and their gradients, for the CPU.

A convolution of stride 2 is a trilinear form in a fine image, a coarse image and a kernel, so its
forward and backward passes each compute one of the three from the other two. On small images oneDNN
reaches as little as a third of the matrix-product rate, so those cases are one matrix product over
patches.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

type GradientFunction = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]

_SMALL_AREA = 8 * 8


@tf.custom_gradient
def convolve_strided(fine: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, GradientFunction]:
    """`tf.nn.conv2d`."""

    def compute_gradients(coarse: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return _compute_fine(coarse, kernel, *fine.shape[1:3]), _compute_kernel(
            fine, coarse, kernel.shape
        )

    return _compute_coarse(fine, kernel), compute_gradients


@tf.custom_gradient
def convolve_transposed(coarse: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, GradientFunction]:
    """`tf.nn.conv2d_transpose`."""
    output = _compute_fine(coarse, kernel, 2 * coarse.shape[1], 2 * coarse.shape[2])

    def compute_gradients(fine: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        fine = tf.ensure_shape(fine, output.shape)
        return _compute_coarse(fine, kernel), _compute_kernel(fine, coarse, kernel.shape)

    return output, compute_gradients


@tf.custom_gradient
def convolve_same_size(image: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, GradientFunction]:
    """`tf.nn.conv2d` with stride 1 and a kernel of odd size."""
    output = tf.nn.conv2d(image, kernel, 1, "SAME")

    def compute_gradients(gradient: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        gradient = tf.ensure_shape(gradient, output.shape)
        adjoint = tf.transpose(kernel[::-1, ::-1], [0, 1, 3, 2])
        return tf.nn.conv2d(gradient, adjoint, 1, "SAME"), _compute_kernel(
            image, gradient, kernel.shape, 1
        )

    return output, compute_gradients


def _compute_coarse(fine: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    _, height, width, _ = fine.shape
    if height * width > _SMALL_AREA:
        return tf.nn.conv2d(fine, kernel, 2, "SAME")
    rows = tf.matmul(_extract_patches(fine, kernel.shape[0]), _to_matrix(kernel))
    return tf.reshape(rows, [-1, (height + 1) // 2, (width + 1) // 2, kernel.shape[3]])


def _compute_fine(coarse: tf.Tensor, kernel: tf.Tensor, height: int, width: int) -> tf.Tensor:
    count, area, channels = tf.shape(coarse)[0], height * width, kernel.shape[2]
    if area > _SMALL_AREA:
        return tf.nn.conv2d_transpose(coarse, kernel, [count, height, width, channels], 2, "SAME")
    patches = tf.matmul(_to_matrix(coarse), _to_matrix(kernel), transpose_b=True)
    pixels = _compute_pixel_indices(height, width, kernel.shape[0])
    segment_ids = tf.where(pixels < area, tf.range(count)[:, None] * area + pixels, -1)
    sums = tf.math.unsorted_segment_sum(
        tf.reshape(patches, [-1, channels]), tf.reshape(segment_ids, [-1]), count * area
    )
    return tf.reshape(sums, [-1, height, width, channels])


def _compute_kernel(
    fine: tf.Tensor, coarse: tf.Tensor, shape: tf.TensorShape, stride: int = 2
) -> tf.Tensor:
    if coarse.shape[1] * coarse.shape[2] > _SMALL_AREA:
        return tf.compat.v1.nn.conv2d_backprop_filter(
            fine, shape, coarse, [1, stride, stride, 1], "SAME"
        )
    product = tf.matmul(
        _extract_patches(fine, shape[0], stride), _to_matrix(coarse), transpose_a=True
    )
    return tf.reshape(product, shape)


def _extract_patches(fine: tf.Tensor, kernel_size: int, stride: int = 2) -> tf.Tensor:
    """Returns one row for each coarse pixel of each image, holding the values that it reads."""
    _, height, width, channels = fine.shape
    flat = tf.reshape(fine, [-1, height * width, channels])
    padded = tf.concat([flat, tf.zeros([tf.shape(fine)[0], 1, channels], fine.dtype)], axis=1)
    patches = tf.gather(padded, _compute_pixel_indices(height, width, kernel_size, stride), axis=1)
    return tf.reshape(patches, [-1, kernel_size**2 * channels])


def _compute_pixel_indices(
    height: int, width: int, kernel_size: int, stride: int = 2
) -> np.ndarray:
    """Returns the fine pixels that the coarse ones read. Index `height * width` is padding."""

    def compute_taps(size: int) -> np.ndarray:
        padded = np.arange(0, size, stride)[:, None] + np.arange(kernel_size)
        return padded - max(padded.max() + 1 - size, 0) // 2

    rows, columns = compute_taps(height)[:, None, :, None], compute_taps(width)[None, :, None, :]
    is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return np.where(is_inside, rows * width + columns, height * width).astype(np.int32).ravel()


def _to_matrix(tensor: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tensor, [-1, tensor.shape[-1]])
