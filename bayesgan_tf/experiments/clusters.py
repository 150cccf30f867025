"""Scores of samples against the synthetic clusters, in all dimensions and not in a projection."""

from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_argmin_min

from bayesgan_tf.evaluation.outliers import fit_inlier_ball

_MIN_RELATIVE_FRACTION = 0.2
_MAX_RELATIVE_DISTANCE = 5.0


class ClusterScores(NamedTuple):
    """Each sample is assigned to the cluster of its nearest real point.

    Each cluster's real outliers are excluded from its plane and from the data's spread. A sample
    further than 5 times that spread from all other real points counts toward no cluster.

    Attributes:
        share_error: The total variation between the clusters' fractions of samples and of data.
        clusters_lost: The number of clusters with under a fifth of their expected samples.
        plane_distance: The median distance from a sample to its cluster's plane, divided by the
            data's root mean square distance from its mean.
    """

    share_error: float
    clusters_lost: int
    plane_distance: float


def compute_cluster_scores(
    real: np.ndarray, labels: np.ndarray, generated: np.ndarray, latent_size: int = 2
) -> ClusterScores:
    is_inlier = np.zeros(len(real), bool)
    for cluster in np.unique(labels):
        members = real[labels == cluster]
        is_inlier[labels == cluster] = fit_inlier_ball(members).contains(members)
    expected_fractions = np.bincount(labels) / len(labels)
    real, labels = real[is_inlier], labels[is_inlier]
    spread = np.sqrt(real.var(axis=0).sum())

    nearest, nearest_distances = pairwise_distances_argmin_min(generated, real)
    assignments, is_near = labels[nearest], nearest_distances <= _MAX_RELATIVE_DISTANCE * spread
    counts = np.bincount(assignments[is_near], minlength=len(expected_fractions))
    fractions, unassigned_fraction = counts / len(generated), np.mean(~is_near)
    distances = []
    for cluster in np.unique(assignments):
        plane = PCA(latent_size).fit(real[labels == cluster])
        points = generated[assignments == cluster]
        projections = plane.inverse_transform(plane.transform(points))
        distances += list(np.linalg.norm(points - projections, axis=1))
    return ClusterScores(
        float((np.abs(fractions - expected_fractions).sum() + unassigned_fraction) / 2),
        int(np.sum(fractions < _MIN_RELATIVE_FRACTION * expected_fractions)),
        float(np.median(distances) / spread),
    )
