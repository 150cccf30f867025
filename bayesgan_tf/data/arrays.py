"""Images or vectors in NumPy arrays."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from bayesgan_tf.data.codecs import Codec, ImageCodec, VectorCodec
from bayesgan_tf.data.datasets import Dataset, Split
from bayesgan_tf.data.formats import ImageOptions, Target
from bayesgan_tf.data.image_arrays import NamedArray, prepare_images
from bayesgan_tf.data.labels import encode_labels
from bayesgan_tf.data.storage import Rows, iterate_chunks

MAX_ROW_COUNT = 100_000_000  # Each row's label and shuffled index are kept in memory.
MAX_VECTOR_LENGTH = 1_000_000
_ARRAY_NAMES = ("x", "y", "x_test", "y_test")


def from_arrays(
    arrays: Mapping[str, Rows], target: Target | None = None, path: Path | None = None
) -> Dataset:
    """Validates arrays that are named as in a .npz file, and returns them as a data set.

    Images that need conversion are cached if the arrays are from `path`, else kept in memory.
    """
    if "x" not in arrays or not set(arrays) <= set(_ARRAY_NAMES):
        raise ValueError(
            f"A .npz must hold x, and may hold y, x_test and y_test, but this one holds "
            f"{', '.join(arrays) or 'nothing'}."
        )
    if "y_test" in arrays and "x_test" not in arrays:
        raise ValueError("The .npz holds y_test but no x_test.")
    splits = [_validate_examples(name, arrays[name]) for name in ("x", "x_test") if name in arrays]
    x, x_test = splits[0].rows, splits[-1].rows
    if (x_test.shape[1:], x_test.dtype.kind == "f") != (x.shape[1:], x.dtype.kind == "f"):
        raise ValueError(
            f"x has {x.dtype} {x.shape}, but x_test has {x_test.dtype} {x_test.shape}."
        )
    labels, classes = encode_labels("y", arrays.get("y"), len(x))
    test_labels, _ = encode_labels("y_test", arrays.get("y_test"), len(x_test), classes)
    codec, rows = _prepare_rows(splits, target or ImageOptions(), path)
    test = Split(rows[1], test_labels, codec) if "x_test" in arrays else None
    return Dataset(Split(rows[0], labels, codec), test, classes)


def _validate_examples(name: str, rows: Rows) -> NamedArray:
    if rows.dtype.kind not in "biuf" or not 2 <= len(rows.shape) <= 4 or 0 in rows.shape:
        raise ValueError(
            f"{name} must hold numbers, as vectors (n, size) or images (n, height, width[, "
            f"channels]), but it is {rows.dtype} of shape {rows.shape}."
        )
    if len(rows) > MAX_ROW_COUNT or (len(rows.shape) == 2 and rows.shape[1] > MAX_VECTOR_LENGTH):
        raise ValueError(
            f"{name} has shape {rows.shape}, but an array may have at most {MAX_ROW_COUNT:,} rows, "
            f"and a vector {MAX_VECTOR_LENGTH:,} values."
        )
    extremes = np.array([(chunk.min(), chunk.max()) for chunk in iterate_chunks(rows)], np.float64)
    if not np.isfinite(extremes).all():
        raise ValueError(f"{name} holds NaN or infinite values.")
    return NamedArray(name, rows, extremes.min(), extremes.max())


def _prepare_rows(
    splits: list[NamedArray], target: Target, path: Path | None
) -> tuple[Codec, list[Rows]]:
    """Returns the codec, and each split's rows in a form that the codec encodes."""
    x = splits[0].rows
    if len(x.shape) > 2 and isinstance(target, ImageOptions | ImageCodec):
        return prepare_images(splits, target, path)
    codec = _fit_vector_codec(x) if isinstance(target, ImageOptions) else target
    if x.shape[1:] != codec.shape:
        raise ValueError(f"The model takes examples of shape {codec.shape}, not {x.shape[1:]}.")
    return codec, [split.rows for split in splits]


def _fit_vector_codec(x: Rows) -> VectorCodec:
    mean = sum(chunk.sum(axis=0, dtype=np.float64) for chunk in iterate_chunks(x)) / len(x)
    squared_error, minima, maxima = np.zeros(x.shape[1]), x[0], x[0]
    for chunk in iterate_chunks(x):
        squared_error = squared_error + np.square(chunk - mean).sum(axis=0)
        minima, maxima = (
            np.minimum(minima, chunk.min(axis=0)),
            np.maximum(maxima, chunk.max(axis=0)),
        )
    deviation = np.sqrt(squared_error / len(x))
    is_negligible = deviation <= 1e-12 * np.abs(mean)
    # Over many rows, rounding error in the mean gives even a constant column a deviation.
    constant_columns = [
        (index, float(minima[index]), float(maxima[index]))
        for index in np.flatnonzero(is_negligible | (minima == maxima)).tolist()
    ]
    return VectorCodec(x.shape[1:], mean, np.where(is_negligible, 1.0, deviation), constant_columns)
