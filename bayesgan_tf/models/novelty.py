"""Scores how unlike a classifier's training data an example is.

Two scores detect an unseen class: the logits' energy (Liu et al., 2020), and the Mahalanobis
distance to the nearest class relative to the distance to all data (after Ren et al., 2021). Both
can be low for inputs far from any data, so the absolute distance and the features' norm bound the
result from below.
"""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from bayesgan_tf.data import Split
from bayesgan_tf.models.discriminators import DiscriminatorEnsemble

MAX_EXAMPLE_COUNT = 5000
MAX_FEATURE_COUNT = 512
_FOLD_COUNT = 5
# In standard deviations. With these margins, the bounds rarely apply to inputs near the data.
_DISTANCE_MARGIN, _NORM_MARGIN = 1.5, 4.0
_EPSILON = 1e-6


class NoveltyStatistics(NamedTuple):
    """Moments of the training examples' d features, scaled to unit length, and of their scores.

    Attributes:
        mean: `[d]`.
        whitening: `[d, d]`, for the covariance of all examples.
        class_offsets: Each predicted class's mean minus `mean`, `[classes, d]`.
        class_whitening: `[d, d]`, for the covariance within the classes.
        term_means: Of the four terms of `_compute_terms`.
        term_scales: Their standard deviations. The first two are scaled to give a sum of unit
            variance.
    """

    mean: np.ndarray
    whitening: np.ndarray
    class_offsets: np.ndarray
    class_whitening: np.ndarray
    term_means: Any = None
    term_scales: Any = None


def compute_novelty(
    discriminators: DiscriminatorEnsemble, statistics: NoveltyStatistics | None, examples: tf.Tensor
) -> tf.Tensor:
    """Returns `[n]` scores, in standard deviations above the training examples' mean.

    Without `statistics` it returns the energy alone, which has no fixed scale.
    """
    features, logits = _extract_features(discriminators, examples)
    if statistics is None:
        return _compute_energy(logits)
    terms = _compute_terms(statistics, features, logits)
    terms = (terms - statistics.term_means) / statistics.term_scales
    energy, relative_distance, distance, norm = tf.unstack(terms, axis=1)
    lower_bound = tf.maximum(distance - _DISTANCE_MARGIN, norm - _NORM_MARGIN)
    return tf.maximum(energy + relative_distance, lower_bound)


def fit_statistics(discriminators: DiscriminatorEnsemble, train: Split) -> NoveltyStatistics:
    """Fits the statistics to a subset of `train`. It uses predicted classes, and so no labels."""
    batches = train.select_random_subset(MAX_EXAMPLE_COUNT).iterate_batches()
    outputs = [_extract_features(discriminators, tf.constant(batch)) for batch in batches]
    features, logits = map(np.concatenate, zip(*outputs, strict=True))
    directions, classes = _normalize_rows(features).numpy(), logits.argmax(axis=1)
    # A covariance understates the distances of the examples that it was fitted to, so the terms'
    # moments are cross-validated. The folds use the final fit's shrinkage, which sets their scale.
    shrinkage = features.shape[1] / len(features)
    fold_indices, fold_terms = np.arange(len(features)) % _FOLD_COUNT, []
    for fold in np.unique(fold_indices):
        is_held_out = fold_indices == fold
        is_fitted = ~is_held_out if len(features) > 1 else is_held_out
        gaussians = _fit_gaussians(directions[is_fitted], classes[is_fitted], shrinkage)
        fold_terms.append(_compute_terms(gaussians, features[is_held_out], logits[is_held_out]))
    terms = np.concatenate(fold_terms)
    scales = np.maximum(terms.std(axis=0), _EPSILON)
    scales[:2] *= max((terms[:, :2] / scales[:2]).sum(axis=1).std(), _EPSILON)
    gaussians = _fit_gaussians(directions, classes, shrinkage)
    return gaussians._replace(term_means=terms.mean(axis=0), term_scales=scales)


def _extract_features(
    discriminators: DiscriminatorEnsemble, examples: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the features, `[n, d]`, and the class logits, `[n, K]`, of the mean networks.

    For members that return no features, it uses the trunk's output, or else the logits.
    """
    output = discriminators.run_networks(discriminators.get_mean_networks(), examples)
    has_features = len(tf.nest.flatten(discriminators.members.output_shapes)) > 1
    parts = output.features
    if not has_features and discriminators.trunk is not None:
        parts = tf.nest.flatten(output.member_inputs)[-1:]
    features = tf.add_n([tf.cast(part, tf.float32) for part in parts]) / len(parts)
    size = features.shape[1:].num_elements()
    features = tf.reshape(features, [-1, size])
    if size > MAX_FEATURE_COUNT:  # For a feature map, this sums each channel over positions.
        features = tf.pad(features, [[0, 0], [0, -size % MAX_FEATURE_COUNT]])
        group_count = -(-size // MAX_FEATURE_COUNT)
        features = tf.reduce_sum(tf.reshape(features, [-1, group_count, MAX_FEATURE_COUNT]), axis=1)
    return features, tf.tensordot(discriminators.region_weights, output.logits[..., :-1], 1)


def _compute_terms(statistics: NoveltyStatistics, features: Any, logits: Any) -> tf.Tensor:
    """Returns `[n, 4]`: energy, log relative distance, distance to the nearest class and norm."""
    offsets = _normalize_rows(features) - statistics.mean
    overall = _sum_squares(offsets @ statistics.whitening) + _EPSILON
    points = offsets @ statistics.class_whitening
    centers = statistics.class_offsets @ statistics.class_whitening
    squares = _sum_squares(points)[:, None] - 2 * points @ centers.T + _sum_squares(centers)
    nearest = tf.maximum(tf.reduce_min(squares, axis=1), _EPSILON)
    terms = _compute_energy(logits), tf.math.log(nearest / overall), tf.sqrt(nearest)
    return tf.stack([*terms, tf.norm(features, axis=1)], axis=1)


def _compute_energy(logits: Any) -> tf.Tensor:
    return -tf.reduce_logsumexp(logits, axis=1)


def _fit_gaussians(
    directions: np.ndarray, classes: np.ndarray, shrinkage: float
) -> NoveltyStatistics:
    offsets = directions - (mean := directions.mean(axis=0))
    present, indices = np.unique(classes, return_inverse=True)
    class_offsets = np.stack([offsets[classes == index].mean(axis=0) for index in present])
    whitening = _fit_whitening(offsets, shrinkage)
    class_whitening = _fit_whitening(offsets - class_offsets[indices], shrinkage)
    return NoveltyStatistics(mean, whitening, class_offsets, class_whitening)


def _fit_whitening(residuals: np.ndarray, shrinkage: float) -> np.ndarray:
    """Returns W such that W W' inverts the covariance, plus `shrinkage` times its mean variance."""
    count, size = residuals.shape
    covariance = residuals.T.astype(np.float64) @ residuals / count
    ridge = shrinkage * max(np.trace(covariance), _EPSILON) / size
    factor = np.linalg.cholesky(covariance + ridge * np.eye(size))
    return np.linalg.inv(factor).T.astype(np.float32)


def _normalize_rows(features: Any) -> tf.Tensor:
    return tf.math.l2_normalize(features, axis=1)


def _sum_squares(rows: Any) -> tf.Tensor:
    return tf.reduce_sum(tf.square(rows), axis=1)
