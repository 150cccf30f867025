"""Tensor operations that apply to each row of a batch."""

import tensorflow as tf


def select_rows[Rows](condition: tf.Tensor, if_true: Rows, if_false: Rows) -> Rows:
    """Applies `tf.where` to two structures of tensors, with one `condition` for each row."""

    def select_leaf(true_leaf: tf.Tensor, false_leaf: tf.Tensor) -> tf.Tensor:
        mask = tf.reshape(condition, [-1] + [1] * (true_leaf.shape.rank - 1))
        return tf.where(mask, true_leaf, false_leaf)

    return tf.nest.map_structure(select_leaf, if_true, if_false)


def dot(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """Returns the dot product along the last axis."""
    return tf.reduce_sum(left * right, axis=-1)


def matvec(matrices: tf.Tensor, vectors: tf.Tensor, transpose: bool = False) -> tf.Tensor:
    """Multiplies n vectors by n matrices, which may be stored as their diagonals."""
    if matrices.shape.rank == 2:
        return matrices * vectors
    return tf.linalg.matvec(matrices, vectors, transpose_a=transpose)
