"""A data set, whatever its source: rows with random access, their labels and their codec."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np

from bayesgan_tf.data.codecs import Codec, Shape
from bayesgan_tf.data.storage import CHUNK_BYTES, Rows, compute_digest

# Class names, a number of evenly spaced classes, or None for all.
type ClassSelection = int | Sequence[str] | None


@dataclasses.dataclass(frozen=True)
class Split:
    """Examples for training or for testing.

    Attributes:
        rows: The stored examples, in memory or on disk.
        labels: Each example's class index, or -1 if it is unlabeled.
        codec: Encodes `rows` for the networks.
        selection: The indices of the rows that belong to this split, or None for all.
    """

    rows: Rows
    labels: np.ndarray
    codec: Codec
    selection: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def shape(self) -> Shape:
        """The shape of one encoded example."""
        return self.codec.shape

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of every row in its stored units, and of the labels."""
        encoded_row = self.read_rows(np.arange(1))  # Changes with the codec.
        batches = self._iterate_indices(max(1, CHUNK_BYTES // encoded_row.nbytes))
        stored_rows = map(self._read_stored_rows, batches)
        return compute_digest(
            itertools.chain([encoded_row, self.labels.astype("<i8")], stored_rows)
        )

    def read_rows(self, indices: np.ndarray) -> np.ndarray:
        """Returns the examples at `indices` as float32, in the networks' units."""
        values, _ = self.codec.encode_rows(self._read_stored_rows(indices))
        return values

    def iterate_batches(self, batch_size: int = 256) -> Iterator[np.ndarray]:
        """Reads every example once, in order."""
        return map(self.read_rows, self._iterate_indices(batch_size))

    def read_evenly_spaced(self, count: int) -> np.ndarray:
        """Reads up to `count` examples at evenly spaced indices."""
        return self.read_rows(np.linspace(0, len(self) - 1, min(count, len(self))).astype(int))

    def select_random_subset(self, count: int) -> Self:
        """Selects up to `count` examples at random, with a fixed seed."""
        return self.select_rows(np.sort(np.random.RandomState(0).permutation(len(self))[:count]))

    def select_rows(self, indices: np.ndarray) -> Self:
        """Selects the examples at `indices`, without reading them."""
        selection = self._get_row_indices(indices)
        return dataclasses.replace(self, labels=self.labels[indices], selection=selection)

    def _iterate_indices(self, batch_size: int) -> Iterator[np.ndarray]:
        for start in range(0, len(self), batch_size):
            yield np.arange(start, min(start + batch_size, len(self)))

    def _read_stored_rows(self, indices: np.ndarray) -> np.ndarray:
        return self.rows[self._get_row_indices(indices)]

    def _get_row_indices(self, indices: np.ndarray) -> np.ndarray:
        return indices if self.selection is None else self.selection[indices]


@dataclasses.dataclass(frozen=True)
class Dataset:
    """A training split, an optional held-out split called `test_name`, and the class names."""

    train: Split
    test: Split | None
    classes: tuple[str, ...]
    test_name: str = "test"

    @property
    def shape(self) -> Shape:
        return self.train.shape

    @property
    def codec(self) -> Codec:
        return self.train.codec

    def map_splits(self, function: Callable[[Split], Split]) -> Self:
        """Returns a copy with `function` applied to each split."""
        test = None if self.test is None else function(self.test)
        return dataclasses.replace(self, train=function(self.train), test=test)


def choose_classes(names: Sequence[str], requested_classes: ClassSelection) -> list[int]:
    """Returns the ascending indices in `names` of `requested_classes`."""
    if requested_classes is None:
        return list(range(len(names)))
    if isinstance(requested_classes, int):
        count = requested_classes
        if not 0 < count <= len(names):
            raise ValueError(
                f"load_data.classes is {count}, but the data has {len(names)} classes."
            )
        # ImageNet's variants order their labels differently, so space the classes by WordNet ID.
        is_wordnet = all(re.fullmatch(r"n\d{8}", name) for name in names)
        order = np.argsort(names).tolist() if is_wordnet else range(len(names))
        return sorted(order[index * len(names) // count] for index in range(count))
    if unknown := sorted(set(requested_classes) - set(names)):
        raise ValueError(f"load_data.classes names {unknown[0]!r}, which the data does not have.")
    return [index for index, name in enumerate(names) if name in requested_classes]
