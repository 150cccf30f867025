"""Checks the input of a `BayesianNetwork`, and divides it into batches."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf


class Rows(NamedTuple):
    """Checked arrays: inputs in the network's structure, targets and a weight for each row."""

    x: Any
    y: np.ndarray
    weights: np.ndarray

    def select_rows(self, rows: slice | np.ndarray) -> "Rows":
        return tf.nest.map_structure(lambda array: array[rows], self)


def collect_dataset(dataset: tf.data.Dataset) -> tuple[Any, Any, Any]:
    """Concatenates a finite dataset's batches, and returns `(x, y, sample_weight)`."""
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError("The dataset must be finite, since its row count scales the likelihood.")
    if not (batches := list(dataset.as_numpy_iterator())):
        raise ValueError("The dataset has no batches.")
    if any(np.ndim(array) == 0 for array in tf.nest.flatten(batches[0])):
        raise ValueError("The dataset must yield batches. Call its batch method.")
    data = tf.nest.map_structure(lambda *arrays: np.concatenate(arrays), *batches)
    return keras.utils.unpack_x_y_sample_weight(data)


def read_array(values: Any, name: str) -> np.ndarray:
    """Returns an array of finite numbers with at least one row. Floats become float32."""
    array = np.asarray(values)
    if array.dtype.kind == "O" and hasattr(values, "columns"):  # A DataFrame of mixed dtypes.
        array = np.asarray(values, np.float32)
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
        raise ValueError(
            f"{name} must be a numeric array with at least one row, but it is {array.dtype} of "
            f"shape {array.shape}."
        )
    if array.dtype.kind == "f":
        with np.errstate(over="ignore"):
            array = array.astype(np.float32, copy=False)
        if not np.isfinite(array).all():
            row = np.argwhere(~np.isfinite(array))[0, 0]
            raise ValueError(f"{name} holds NaN or infinite values, first in row {row}.")
    return array


def infer_input_shape(x: Any) -> Any:
    """Returns the shape of one row of an array, or of each array in a list or a dict."""
    if isinstance(x, dict):
        return {name: infer_input_shape(array) for name, array in x.items()}
    if isinstance(x, list | tuple) and all(getattr(array, "ndim", 0) > 1 for array in x):
        return [infer_input_shape(array) for array in x]
    return np.shape(x)[1:] or (1,)


def read_inputs(x: Any, input_shape: Any) -> Any:
    """Checks `x`, and returns arrays in the structure of `input_shape`."""
    shapes = keras.tree.map_shape_structure(tf.TensorShape, input_shape)
    if isinstance(shapes, tf.TensorShape):
        return _read_input(x, shapes)
    if isinstance(shapes, dict):
        is_matched = isinstance(x, dict) and set(x) == set(shapes)
        parts = [x[name] for name in sorted(shapes)] if is_matched else []
    else:
        parts = list(x) if isinstance(x, list | tuple) else []
    if len(parts) != len(flat_shapes := tf.nest.flatten(shapes)):
        raise ValueError(f"x must have one array for each of the network's inputs, {input_shape}.")
    arrays = list(map(_read_input, parts, flat_shapes))
    if len(row_counts := {len(array) for array in arrays}) > 1:
        raise ValueError(f"The arrays of x have different row counts: {sorted(row_counts)}.")
    return tf.nest.pack_sequence_as(shapes, arrays)


def count_rows(x: Any) -> int:
    return len(tf.nest.flatten(x)[0])


def iterate_batches(data: Any, batch_size: int) -> Iterator[Any]:
    """Yields consecutive batches of a structure of arrays."""
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}.")
    for start in range(0, count_rows(data), batch_size):
        parts = [array[start : start + batch_size] for array in tf.nest.flatten(data)]
        yield tf.nest.pack_sequence_as(data, parts)


def create_training_batches(
    rows: Rows, batches_per_epoch: int, seed: int, first_step: int
) -> tf.data.Dataset:
    """Returns endless batches of equal size, from a new permutation of the rows in each epoch.

    A short last batch would multiply the gradient's noise, so an epoch repeats a few rows instead.
    """
    row_count = len(rows.y)
    batch_size = math.ceil(row_count / batches_per_epoch)
    tensors = tf.nest.map_structure(tf.constant, tuple(rows))

    def permute_rows(epoch: tf.Tensor) -> tf.data.Dataset:
        keys = tf.random.stateless_uniform([row_count], [tf.constant(seed, tf.int64), epoch])
        indices = tf.gather(tf.argsort(keys), tf.range(batches_per_epoch * batch_size) % row_count)
        return tf.data.Dataset.from_tensor_slices(tf.reshape(indices, [-1, batch_size]))

    def gather_rows(indices: tf.Tensor) -> tuple[Any, ...]:
        return keras.tree.lists_to_tuples(
            tf.nest.map_structure(lambda tensor: tf.gather(tensor, indices), tensors)
        )

    skip_autograph = tf.autograph.experimental.do_not_convert
    epochs = tf.data.Dataset.counter(first_step // batches_per_epoch)
    return epochs.flat_map(skip_autograph(permute_rows)).map(skip_autograph(gather_rows))


def _read_input(x: Any, shape: tf.TensorShape) -> np.ndarray:
    array = read_array(x, "x")
    if array.ndim == 1 and shape == [1]:
        array = array[:, None]
    if not shape.is_compatible_with(array.shape[1:]):
        raise ValueError(f"The network takes rows of shape {shape}, but x has shape {array.shape}.")
    return array
