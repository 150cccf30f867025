"""Keeps a few extreme values from determining the scale of a vector column."""

import dataclasses

import numpy as np

from bayesgan_tf.data.codecs import VectorCodec
from bayesgan_tf.data.datasets import Dataset
from bayesgan_tf.data.storage import CHUNK_BYTES, iterate_chunks

_BULK_QUANTILE = 0.99
_MAX_DEVIATION_RATIO = 3.0  # Of a column's standard deviation to its bulk's half-width.


def compress_outlier_columns(dataset: Dataset) -> Dataset:
    """Gives a logarithmic tail to each column whose variance is due to 1% of its rows or fewer.

    Standardizing such a column would shrink its other rows to nearly one value.
    """
    codec, rows = dataset.codec, dataset.train.rows
    if not isinstance(codec, VectorCodec):
        return dataset
    count = min(len(rows), max(CHUNK_BYTES // rows[0].nbytes, 100))
    sample = rows[np.linspace(0, len(rows) - 1, count).astype(int)].astype(np.float64)
    medians = np.median(sample, axis=0)
    widths = np.quantile(np.abs(sample - medians), _BULK_QUANTILE, axis=0, method="lower")
    is_affected = (widths > 0) & (codec.scale > _MAX_DEVIATION_RATIO * widths)
    is_affected[[index for index, *_ in codec.column_bounds]] = False
    if not (indices := np.flatnonzero(is_affected)).size:
        return dataset

    columns = np.concatenate([chunk[:, indices] for chunk in iterate_chunks(rows)])
    compressed = np.arcsinh((columns - medians[indices]) / widths[indices])
    centre, scale = np.array(codec.centre), np.array(codec.scale)
    is_bulk = np.abs(columns - medians[indices]) <= widths[indices]
    centre[indices] = compressed.mean(axis=0, where=is_bulk)
    scale[indices] = compressed.std(axis=0, where=is_bulk)

    def tabulate_columns(*values: np.ndarray) -> list[tuple[int, float, float]]:
        return list(zip(indices.tolist(), *(map(float, v) for v in values), strict=True))

    bounds = [*codec.column_bounds, *tabulate_columns(columns.min(axis=0), columns.max(axis=0))]
    tails = tabulate_columns(medians[indices], widths[indices])
    fitted = VectorCodec(codec.shape, centre, scale, bounds, tails)
    return dataset.map_splits(lambda split: dataclasses.replace(split, codec=fitted))
