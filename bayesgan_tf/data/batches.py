"""Training batches that depend only on the seed and the step number."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from bayesgan_tf.data.datasets import Split

# A temperature from fewer rows is noisy enough to distort the probability of a rare class.
MIN_CALIBRATION_SIZE, MAX_CALIBRATION_SIZE = 200, 500

# Maps a step number to the row indices of its batch.
type IndexSampler = Callable[[int], np.ndarray]


def choose_labeled(
    labels: np.ndarray, count: int | None, seed: int, balance: bool = False
) -> np.ndarray:
    """Returns the indices of up to `count` labeled examples, or of all if `count` is None.

    The classes keep their proportions, with at least one example each, or with `balance` are as
    equal as their sizes allow. For one `seed`, a smaller `count` gives a prefix of a larger one.
    """
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(labels >= 0))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    classes = labels[by_class]
    rank_in_class = np.arange(len(classes)) - np.searchsorted(classes, classes)
    priority = rank_in_class if balance else rank_in_class / np.bincount(classes)[classes]
    return by_class[np.argsort(priority, kind="stable")][:count]


def split_calibration_rows(
    labels: np.ndarray, labeled: np.ndarray, share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Divides the indices `labeled` into those to train on, and about `share` to calibrate on.

    Both keep the classes' proportions, and the first keeps every class. The second has at most
    `MAX_CALIBRATION_SIZE` rows, and none if that is fewer than `MIN_CALIBRATION_SIZE`.
    """
    spare_count = len(labeled) - len(np.unique(labels[labeled]))
    count = min(round(share * len(labeled)), MAX_CALIBRATION_SIZE, spare_count)
    if count < MIN_CALIBRATION_SIZE:
        return labeled, labeled[:0]
    ordered = labeled[choose_labeled(labels[labeled], None, seed)]
    return ordered[:-count], np.sort(ordered[-count:])


def choose_subsets(
    size: int, count: int, share: float, seed: int, labeled: np.ndarray | None = None
) -> list[np.ndarray]:
    """Returns `count` random subsets of `range(size)`.

    Each has the fraction `share` of the indices in `labeled`, and of the other indices.
    """
    rng = np.random.default_rng([seed, size])
    indices = np.arange(size)
    strata = [indices] if labeled is None else [labeled, np.setdiff1d(indices, labeled)]

    def sample_stratum(stratum: np.ndarray) -> np.ndarray:
        return rng.permutation(stratum)[: math.ceil(share * len(stratum))]

    return [np.concatenate([sample_stratum(stratum) for stratum in strata]) for _ in range(count)]


def create_training_batches(
    split: Split,
    batch_size: int,
    seed: int,
    first_step: int = 0,
    labeled: np.ndarray | None = None,
    subsets: Sequence[np.ndarray] | None = None,
    excluded: Sequence[int] | np.ndarray = (),
) -> tf.data.Dataset:
    """Returns an infinite dataset for `BayesianGAN.fit`, which starts at any step in constant time.

    Args:
        split: The examples. Each occurs once per epoch.
        batch_size: The number of real examples in a batch, and of labeled ones.
        seed: Determines the order.
        first_step: The number of batches to skip.
        labeled: The indices of the examples whose labels may be used, from `choose_labeled`.
        subsets: For independent models, the example indices of each, from `choose_subsets`.
            Each model gets a separate batch, and the batches' rows are interleaved.
        excluded: The indices of examples that no batch contains.
    """

    def create_sampler(indices: np.ndarray, stream_id: int) -> IndexSampler:
        if subsets is None:
            return _create_epoch_sampler(indices, batch_size, [seed, stream_id])
        samplers = [
            _create_epoch_sampler(
                np.intersect1d(indices, subset), batch_size, [seed, 2 * model_index + stream_id]
            )
            for model_index, subset in enumerate(subsets)
        ]
        return lambda step: np.stack([sampler(step) for sampler in samplers], axis=1).ravel()

    sample_real = create_sampler(np.setdiff1d(np.arange(len(split)), excluded), 0)
    sample_labeled = None if labeled is None else create_sampler(labeled, 1)

    def read_batch(step: int) -> dict[str, np.ndarray]:
        batch = {"real": split.read_rows(sample_real(step))}
        if sample_labeled is not None:
            indices = sample_labeled(step)
            batch |= {"labeled": split.read_rows(indices), "labels": split.labels[indices]}
        return batch

    def iterate_batches() -> Iterator[dict[str, np.ndarray]]:
        return map(read_batch, itertools.count(first_step))

    signature = {
        name: tf.TensorSpec(array.shape, array.dtype) for name, array in read_batch(0).items()
    }
    dataset = tf.data.Dataset.from_generator(iterate_batches, output_signature=signature)
    # The autotuner's thread can miss its stop signal, which delays the exit by up to a minute.
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(2).with_options(options)


def _create_epoch_sampler(indices: np.ndarray, batch_size: int, seed: list[int]) -> IndexSampler:
    """Maps a step to its slice of an infinite sequence of permutations of `indices`."""

    @functools.lru_cache(maxsize=2)
    def get_permutation(epoch: int) -> np.ndarray:
        return np.random.default_rng([*seed, epoch]).permutation(indices)

    def sample_indices(step: int) -> np.ndarray:
        epochs, offsets = np.divmod(step * batch_size + np.arange(batch_size), len(indices))
        return np.concatenate(
            [get_permutation(epoch)[offsets[epochs == epoch]] for epoch in np.unique(epochs)]
        )

    return sample_indices
