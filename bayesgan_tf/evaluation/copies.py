"""Detects copies of training images. It imports only NumPy and SciPy, so it also runs standalone.

An image's descriptor is the low-frequency DCT of its grayscale center, with equal power in each
frequency band. It ignores brightness and contrast, and most noise and blur. The distance from a
query to a training image is the minimum over the query's shifts and its mirror image.

A simple image is near to many training images, and a copy to only one. The statistic is therefore
the distance ratio: the nearest distance over the median of the next nearest ones.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import stats

COPY_RATIO = 0.6  # An image with a lower distance ratio is a copy.
NEIGHBOR_COUNT = 10
MAX_QUERY_COUNT = 1000
MIN_TRAIN_COUNT = 3  # An image that is left out needs a nearest and a next nearest.
_MIN_HELD_OUT_COUNT = 30
_SIGNIFICANCE_LEVEL = 0.01

# The margin and the shifts are fractions of a side.
_MARGIN = 4 / 32
_SHIFTS = np.arange(-4, 5) / 32
_FREQUENCY_COUNT = 9

# A first pass over all training images, with fewer shifts and frequencies, selects the candidates.
_SEARCH_SHIFTS = np.array([-2.5, 0, 2.5]) / 32
_SEARCH_FREQUENCY_COUNT = 6
_CANDIDATE_COUNT = 32

_BAND_WIDTH = 2
_MIN_BAND_POWER = 0.05  # Relative to the mean power. A weaker band is not amplified to parity.
_MIN_CONTRAST = 1e-4  # Relative to an image's mean. Below it, the spectrum is rounding error.
_DISTANCE_OFFSET = 0.02  # Gives equal duplicates a ratio of 1 instead of 0 / 0.
_QUERY_BLOCK_SIZE, _TRAIN_BLOCK_SIZE = 64, 512


class Matches(NamedTuple):
    """Each query's distance ratio, and the index of its nearest training image."""

    ratios: np.ndarray
    indices: np.ndarray


class CopyReport(NamedTuple):
    """Compares the distance ratios of samples with those of held-out images.

    Attributes:
        copy_fraction: The fraction of the samples that are copies of a training image.
        held_out_copy_fraction: The same for held-out images, which measures the data's duplicates.
        nearer_probability: The probability that a sample has a lower ratio than a held-out image.
            It is 0.5 for new images from the data's distribution, and near 1 for copies.
        is_copying: Whether `copy_fraction` is significantly higher, by Fisher's exact test.
    """

    copy_fraction: float
    held_out_copy_fraction: float
    nearer_probability: float
    is_copying: bool


class ImageIndex:
    """Finds the nearest of a set of training images.

    Args:
        batches: The images, in arrays `[count, height, width, channels]`. Pixels may have any
            range, and the queries may have another range and size.
    """

    def __init__(self, batches: Iterable[np.ndarray]) -> None:
        spectra = np.concatenate(
            [_compute_spectra(batch, np.zeros(1), _FREQUENCY_COUNT)[:, 0] for batch in batches]
        )
        if len(spectra) < MIN_TRAIN_COUNT:
            raise ValueError(
                f"ImageIndex needs at least {MIN_TRAIN_COUNT} images, but has {len(spectra)}."
            )
        self._descriptors = _normalize_spectra(spectra)
        count = _SEARCH_FREQUENCY_COUNT
        self._search_descriptors = _normalize_spectra(spectra[:, :count, :count])

    def find_matches(self, images: np.ndarray, own_indices: np.ndarray | None = None) -> Matches:
        """Matches each image. For training images, `own_indices` omits each from its own search."""
        ratios, indices = [], []
        for rows in _create_slices(len(images), _QUERY_BLOCK_SIZE):
            excluded = None if own_indices is None else own_indices[rows]
            candidates = self._find_candidates(images[rows], excluded)
            queries = _compute_query_descriptors(images[rows], _SHIFTS, _FREQUENCY_COUNT)
            similarities = (queries @ self._descriptors[candidates].swapaxes(1, 2)).max(axis=1)
            distances = np.sqrt(np.maximum(2 - 2 * similarities, 0)) + _DISTANCE_OFFSET
            # The median is unaffected by a few duplicates of the nearest training image.
            ordered = np.sort(distances)
            ratios.append(ordered[:, 0] / np.median(ordered[:, 1 : NEIGHBOR_COUNT + 1], axis=1))
            indices.append(candidates[np.arange(len(candidates)), distances.argmin(axis=1)])
        return Matches(np.concatenate(ratios), np.concatenate(indices))

    def _find_candidates(self, images: np.ndarray, excluded: np.ndarray | None) -> np.ndarray:
        train = self._search_descriptors
        queries = _compute_query_descriptors(images, _SEARCH_SHIFTS, _SEARCH_FREQUENCY_COUNT)
        similarities = np.empty((len(images), len(train)), np.float32)
        for columns in _create_slices(len(train), _TRAIN_BLOCK_SIZE):
            products = queries.reshape(-1, train.shape[1]) @ train[columns].T
            similarities[:, columns] = products.reshape(*queries.shape[:2], -1).max(axis=1)
        if excluded is not None:
            similarities[np.arange(len(images)), excluded] = -np.inf
        count = min(_CANDIDATE_COUNT, len(train) - (excluded is not None))
        return np.argpartition(similarities, -count)[:, -count:]


def detect_copies(
    train: np.ndarray, samples: np.ndarray, held_out: np.ndarray | None = None
) -> CopyReport:
    """Tests up to `MAX_QUERY_COUNT` samples. Arrays are `[count, height, width, channels]`.

    With too few `held_out` images, training images replace them, each omitted from its own search.

    >>> train, new = np.random.default_rng(0).random((2, 100, 16, 16, 3))
    >>> detect_copies(train, new).is_copying, detect_copies(train, train[:, :, ::-1]).copy_fraction
    (False, 1.0)
    """
    index = ImageIndex(train[rows] for rows in _create_slices(len(train), _TRAIN_BLOCK_SIZE))
    if held_out is not None and has_enough_held_out(len(held_out), len(train)):
        baseline = index.find_matches(held_out[choose_query_indices(len(held_out))])
    else:
        indices = choose_query_indices(len(train))
        baseline = index.find_matches(train[indices], indices)
    matches = index.find_matches(samples[choose_query_indices(len(samples))])
    return compare_ratios(matches.ratios, baseline.ratios)


def compare_ratios(sample_ratios: np.ndarray, held_out_ratios: np.ndarray) -> CopyReport:
    is_copy = [ratios < COPY_RATIO for ratios in (sample_ratios, held_out_ratios)]
    table = [[mask.sum(), (~mask).sum()] for mask in is_copy]
    return CopyReport(
        float(is_copy[0].mean()),
        float(is_copy[1].mean()),
        float(1 + np.sign(held_out_ratios - sample_ratios[:, None]).mean(dtype=float)) / 2,
        bool(stats.fisher_exact(table, alternative="greater").pvalue < _SIGNIFICANCE_LEVEL),
    )


def has_enough_held_out(held_out_count: int, train_count: int) -> bool:
    """Whether the held-out images are a better baseline than leave-one-out training images."""
    return held_out_count >= min(_MIN_HELD_OUT_COUNT, train_count)


def choose_query_indices(image_count: int) -> np.ndarray:
    """Returns up to `MAX_QUERY_COUNT` ascending indices, at random with a fixed seed."""
    return np.sort(np.random.RandomState(0).permutation(image_count)[:MAX_QUERY_COUNT])


def _compute_query_descriptors(
    images: np.ndarray, shifts: np.ndarray, frequency_count: int
) -> np.ndarray:
    """Returns `[images, 2 * shifts**2, frequency_count**2]`, for each image and its mirror."""
    spectra = _compute_spectra(images, shifts, frequency_count)
    # Mirroring negates the odd horizontal frequencies, and reverses the symmetric `shifts`.
    signs = np.where(np.arange(frequency_count) % 2, np.float32(-1), np.float32(1))
    return _normalize_spectra(np.concatenate([spectra, spectra * signs], axis=1))


def _compute_spectra(images: np.ndarray, shifts: np.ndarray, frequency_count: int) -> np.ndarray:
    """Returns `[images, shifts**2, frequency_count, frequency_count]`, of the channels' sum."""
    if images.ndim != 4:
        raise ValueError(f"Images must be [count, height, width, channels], not {images.shape}.")
    image_count, height, width, channel_count = images.shape
    vertical = _create_dct_matrix(height, shifts, frequency_count)
    horizontal = _create_dct_matrix(width, shifts, frequency_count).repeat(channel_count, axis=1)
    pixels = images.astype(np.float32, copy=False).reshape(image_count, height, -1)
    spectra = (vertical @ (pixels @ horizontal.T)).reshape(
        image_count, len(shifts), frequency_count, len(shifts), frequency_count
    )
    return spectra.swapaxes(2, 3).reshape(image_count, -1, frequency_count, frequency_count)


def _create_dct_matrix(size: int, shifts: np.ndarray, frequency_count: int) -> np.ndarray:
    """Returns `[shifts * frequency_count, size]`: each cosine's integral over each pixel."""
    edges = (np.arange(size + 1) / size - _MARGIN - shifts[:, None, None]) / (1 - 2 * _MARGIN)
    edges, frequencies = edges.clip(0, 1), np.arange(frequency_count)[:, None]
    integrals = np.diff(edges * np.sinc(frequencies * edges))
    return (integrals * np.where(frequencies, np.sqrt(2), 1)).reshape(-1, size).astype(np.float32)


def _normalize_spectra(spectra: np.ndarray) -> np.ndarray:
    """Gives each frequency band about the same power, and returns unit vectors.

    A constant image gets a vector near zero, which is equally far from all others.
    """
    count = spectra.shape[-1]
    frequencies = np.hypot(*np.ogrid[:count, :count]).ravel().astype(np.float32)
    bands = np.clip(np.ceil(frequencies / _BAND_WIDTH), 1, count // _BAND_WIDTH + 1)
    is_same_band = bands[:, None] == bands
    rows = spectra.reshape(-1, count**2)
    vectors = rows * frequencies  # Natural images have amplitudes of about 1 / frequency.
    powers = vectors**2
    band_powers = powers @ (is_same_band / is_same_band.sum(axis=0)).astype(np.float32)
    floor = _MIN_BAND_POWER * powers.mean(axis=1) + (_MIN_CONTRAST * rows[:, 0]) ** 2
    vectors /= np.sqrt(band_powers + floor[:, None] + np.finfo(np.float32).tiny)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    return vectors.reshape(*spectra.shape[:-2], -1)


def _create_slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
