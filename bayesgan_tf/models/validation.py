"""Rejects input on which a GAN would run without an error, but give a wrong result."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from bayesgan_tf.models.inputs import unpack_batch

_MAX_FLOAT_PIXEL = 16  # Standardized images stay below this, and those in [0, 255] do not.
_BATCHES_TO_SURVEY = 16  # Of a dataset whose length is infinite or unknown.


@dataclasses.dataclass(frozen=True)
class Survey:
    """The per-row values of an input, or of its first batches if it is not finite.

    Attributes:
        labels: Each row's class, or -1.
        weights: Each row's `sample_weight`, or None if the input has none.
        row_count: The number of rows in the whole input, or None if it is unknown.
    """

    labels: np.ndarray
    weights: np.ndarray | None
    row_count: int | None


@dataclasses.dataclass(frozen=True)
class InputSpec:
    """What a model accepts: examples of `shape`, with labels if `class_count` is not None."""

    shape: tuple[int, ...]
    class_count: int | None

    def survey_input(self, data: Any, name: str = "x") -> Survey:
        """Checks `x`, `(x, y)` or `(x, y, sample_weight)`, or a dataset of such batches."""
        is_complete, batches = True, [data]
        if isinstance(data, tf.data.Dataset):
            is_complete = bool(data.cardinality() >= 0)
            batches = data if is_complete else data.take(_BATCHES_TO_SURVEY)
        labels, weights = [], []
        for batch in map(unpack_batch, batches):
            self.check_examples(batch.real, name)
            labels.append(self._read_labels(batch.labels, len(batch.real)))
            if batch.real_weights is not None:
                weights.append(read_weights(batch.real_weights, len(batch.real)))
        if not labels:
            raise ValueError(f"{name} has no batches.")
        all_labels = np.concatenate(labels)
        if self.class_count is not None and is_complete and all_labels.max() < 0:
            raise ValueError(
                f"The SemiSupervised likelihood needs labels, but no row of {name} has a class."
            )
        all_weights = np.concatenate(weights) if weights else None
        return Survey(all_labels, all_weights, len(all_labels) if is_complete else None)

    def check_examples(self, examples: Any, name: str = "x") -> None:
        x = np.asarray(examples)
        if x.shape[1:] != self.shape or not len(x) or x.dtype.kind in "OSU":
            raise ValueError(
                f"The networks take batches of numeric examples of shape {self.shape}, but {name} "
                f"is {x.dtype} of shape {x.shape}."
            )
        low, high = float(x.min()), float(x.max())
        if not np.isfinite([low, high]).all():
            raise ValueError(f"{name} holds NaN or infinite values.")
        if x.dtype.kind in "iu":
            is_out_of_range = len(self.shape) > 1 and (low < 0 or high > 255)
        else:
            is_out_of_range = len(self.shape) == 3 and low >= 0 and high > _MAX_FLOAT_PIXEL
        if is_out_of_range:
            raise ValueError(
                f"Images must be integers in [0, 255] or floats in [-1, 1], but {name} is "
                f"{x.dtype} from {low:g} to {high:g}."
            )

    def read_class_weights(self, class_weight: Mapping[int, float] | None) -> np.ndarray | None:
        """Returns a weight for each class, and last a weight of 1 for the label -1."""
        if class_weight is None:
            return None
        if self.class_count is None or not set(class_weight) <= set(range(self.class_count)):
            raise ValueError(
                f"class_weight has the keys {list(class_weight)}, but the model has "
                f"{self.class_count or 'no'} classes, numbered from 0."
            )
        weights = [class_weight.get(label, 1.0) for label in range(self.class_count + 1)]
        return read_weights(weights, len(weights), "class_weight")

    def describe_labels(self) -> str:
        last = (self.class_count or 0) - 1
        return f"y must hold one class for each row of x, from 0 to {last}, or -1 for no label."

    def _read_labels(self, labels: Any, row_count: int) -> np.ndarray:
        if self.class_count is None or labels is None:
            return np.full(row_count, -1)
        y = np.asarray(labels)
        if y.size != row_count or not np.isin(y, range(-1, self.class_count)).all():
            raise ValueError(self.describe_labels())
        return y.ravel().astype(np.int64)


def read_weights(weights: Any, count: int, name: str = "sample_weight") -> np.ndarray:
    """Returns `count` finite, non-negative weights as a vector, or raises ValueError."""
    values = np.asarray(weights, np.float32).ravel()
    if values.size != count or not (np.isfinite(values).all() and values.min() >= 0):
        raise ValueError(f"{name} must hold {count} finite weights, none of them negative.")
    return values
