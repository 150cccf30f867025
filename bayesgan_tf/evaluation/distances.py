"""Compares two sets of features. IS, FID and KID call TF-GAN on reduced or split inputs."""

import itertools

import numpy as np
import tensorflow as tf

from bayesgan_tf.data.storage import Rows, iterate_chunks
from bayesgan_tf.evaluation.outliers import compute_distances, fit_inlier_ball
from bayesgan_tf.evaluation.tfgan import load_classifier_metrics

KID_BLOCK_SIZE = 1024
NEIGHBOR_COUNT = 3
_MIN_SPLIT_SIZE = 5000
_ROWS_PER_BLOCK = 1000
_GAP_FRACTION = 0.5  # Below 1, since a distant row's float32 radius is inexact.


def compute_inception_scores(logits: np.ndarray) -> list[float]:
    """The Inception score (Salimans et al., 2016) of each split: at most 10, of 5,000 or more."""
    split_count = int(np.clip(len(logits) // _MIN_SPLIT_SIZE, 1, 10))
    splits = _split_shuffled_indices(len(logits), split_count)
    compute_score = load_classifier_metrics().classifier_score_from_logits
    return [float(compute_score(tf.constant(logits[rows]))) for rows in splits]


def compute_fid(first: Rows, second: Rows) -> float:
    """The FID (Heusel et al., 2017)."""
    small, large = sorted([_compress_features(first), _compress_features(second)], key=len)
    residual_distance = 0.0
    if len(small) < small.shape[1]:
        # TF-GAN's time is cubic in the dimension. Outside the smaller set's span, that set is one
        # point, and the distance is the other set's variance plus the means' squared distance.
        basis = np.linalg.qr(small.T).Q
        residuals = large - large @ basis @ basis.T
        small, large = small @ basis, large @ basis
        residual_distance = np.sum(residuals.var(axis=0, ddof=1) + residuals.mean(axis=0) ** 2)
    compute_distance = load_classifier_metrics().frechet_classifier_distance_from_activations
    return max(
        float(compute_distance(tf.constant(small), tf.constant(large)) + residual_distance), 0.0
    )


def compute_kid(first: Rows, second: Rows) -> float:
    """The KID (Binkowski et al., 2018): a mean over random blocks, reusing the smaller set's."""
    small, large = sorted([first, second], key=len)
    small_blocks, large_blocks = (
        _split_shuffled_indices(len(rows), -(-len(rows) // KID_BLOCK_SIZE), seed)
        for seed, rows in enumerate([small, large])
    )
    compute_distance = load_classifier_metrics().kernel_classifier_distance_from_activations
    estimates = [
        compute_distance(tf.constant(small[a]), tf.constant(large[b]), KID_BLOCK_SIZE, tf.float64)
        for a, b in zip(itertools.cycle(small_blocks), large_blocks)
    ]
    return float(np.mean(estimates))


def compute_precision_and_recall(real: np.ndarray, generated: np.ndarray) -> tuple[float, float]:
    """The fraction of each set that lies on the other's manifold (Kynkaanniemi et al., 2019).

    A manifold is the union of balls that reach each point's third nearest neighbor. Unrealistic
    samples lower the precision, and missing modes lower the recall. An outlier's ball is
    limited to the size of the largest inlier's, unless its neighbors are outliers near it.
    """
    real_radii, generated_radii = _compute_squared_radii(real), _compute_squared_radii(generated)
    is_realistic, is_covered = [], np.zeros(len(real), bool)
    for rows in _create_row_slices(generated):
        distances = _compute_squared_distances(generated[rows], real)
        is_realistic.append((distances <= real_radii).any(axis=1))
        is_covered |= (distances <= generated_radii[rows, None]).any(axis=0)
    return float(np.concatenate(is_realistic).mean()), float(is_covered.mean())


def _compress_features(features: Rows) -> np.ndarray:
    """Returns at most 2 float64 points per dimension, with the same mean and covariance."""
    row_count, dimension = features.shape
    if row_count <= 2 * dimension:
        return features[:].astype(np.float64)
    total = sum(chunk.sum(axis=0, dtype=np.float64) for chunk in iterate_chunks(features))
    mean = total / row_count
    scatter = sum(block.T @ block for block in (chunk - mean for chunk in iterate_chunks(features)))
    variances, axes = np.linalg.eigh(scatter / (row_count - 1))
    offsets = (axes * np.sqrt(np.maximum(variances, 0) * (dimension - 0.5))).T
    return mean + np.vstack([offsets, -offsets])


def _split_shuffled_indices(row_count: int, split_count: int, seed: int = 0) -> list[np.ndarray]:
    """A directory's images are sorted by class, which would bias contiguous splits."""
    return np.array_split(np.random.default_rng(seed).permutation(row_count), split_count)


def _compute_squared_radii(points: np.ndarray) -> np.ndarray:
    rank = min(NEIGHBOR_COUNT, len(points) - 1)
    blocks = (
        _compute_squared_distances(points[rows], points) for rows in _create_row_slices(points)
    )
    radii = np.concatenate([np.partition(block, rank)[:, rank].copy() for block in blocks])
    # An outlier's ball that extends to the inliers would cover all the empty space between them.
    ball = fit_inlier_ball(points)
    gaps = compute_distances(points, ball.center) - ball.radius
    is_inlier = gaps < 0
    reaches_inliers = ~is_inlier & (radii >= gaps**2 * _GAP_FRACTION**2)
    return np.where(reaches_inliers, np.minimum(radii, radii[is_inlier].max(initial=0)), radii)


def _compute_squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first_norms, second_norms = (np.einsum("ij,ij->i", rows, rows) for rows in (first, second))
    return first_norms[:, None] + second_norms - 2 * (first @ second.T)


def _create_row_slices(points: np.ndarray) -> list[slice]:
    return [
        slice(start, start + _ROWS_PER_BLOCK) for start in range(0, len(points), _ROWS_PER_BLOCK)
    ]
