"""Tracks the eigenvectors of a slowly changing matrix, with matrix products alone.

XLA expands `eigh` and `qr` into loops of hundreds of small kernels, and their results reorder and
flip the basis. These steps are continuous, so statistics in the old basis stay valid.
"""

import math

import tensorflow as tf

_MAX_ROTATION_NORM = 2.0
_ORTHOGONALIZATION_STEPS = 5  # These reach float32 precision at that norm.


def refine_eigenbasis(matrix: tf.Tensor, basis: tf.Tensor) -> tf.Tensor:
    """Returns an orthogonal basis that is nearer to the eigenvectors of `matrix`, `[..., n, n]`.

    It applies the Jacobi rotations of all pairs of columns at once, to first order. Convergence is
    quadratic near the solution, and takes about 20 steps from the identity for n = 256.
    """
    rotated = tf.matmul(basis, matrix @ basis, transpose_a=True)
    diagonal = tf.linalg.diag_part(rotated)
    gaps = diagonal[..., None, :] - diagonal[..., :, None]
    angles = tf.atan2(2 * rotated, tf.abs(gaps)) / 2 * tf.where(gaps < 0, -1.0, tf.ones_like(gaps))
    angles = tf.linalg.band_part(angles, 0, -1)
    angles -= tf.linalg.matrix_transpose(angles)

    # Gershgorin's bound on each row's contribution to the spectral norm.
    squared_norms = tf.reduce_sum(tf.abs(tf.matmul(angles, angles, transpose_b=True)), axis=-1)
    scales = tf.math.rsqrt(tf.maximum(squared_norms / _MAX_ROTATION_NORM**2, 1))
    angles *= tf.minimum(scales[..., None, :], scales[..., :, None])
    return _orthogonalize((basis + basis @ angles) / math.sqrt(1 + _MAX_ROTATION_NORM**2 / 2))


def compute_rayleigh_quotients(matrix: tf.Tensor, basis: tf.Tensor) -> tf.Tensor:
    """Returns the diagonal of `matrix` in `basis`, `[..., n]`."""
    return tf.reduce_sum(basis * (matrix @ basis), axis=-2)


def _orthogonalize(basis: tf.Tensor) -> tf.Tensor:
    """The Newton-Schulz iteration for the polar factor. Singular values must be below sqrt(3)."""
    for _ in range(_ORTHOGONALIZATION_STEPS):
        basis = 1.5 * basis - 0.5 * basis @ tf.matmul(basis, basis, transpose_a=True)
    return basis
