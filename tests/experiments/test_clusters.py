import numpy as np
import pytest

from bayesgan_tf import data
from bayesgan_tf.experiments.clusters import compute_cluster_scores


def test_scores_detect_missing_cluster_and_distance_from_planes():
    clusters = data.synthetic(dimension=20, num_clusters=4, num_examples=2000)
    real, labels, test = clusters.train.rows, clusters.train.labels, clusters.test
    exact_scores = compute_cluster_scores(real, labels, test.rows)
    assert (
        exact_scores.share_error < 0.03
        and exact_scores.clusters_lost == 0
        and exact_scores.plane_distance < 0.01
    )
    noisy = np.random.default_rng(0).normal(test.rows[test.labels > 0], 1.0)
    noisy_scores = compute_cluster_scores(real, labels, noisy)
    assert (
        noisy_scores.share_error == pytest.approx(0.25, abs=0.03)
        and noisy_scores.clusters_lost == 1
    )
    assert noisy_scores.plane_distance * np.sqrt(real.var(0).sum()) == pytest.approx(
        np.sqrt(18), rel=0.05
    )


def test_real_outlier_does_not_change_the_scores():
    clusters = data.synthetic(dimension=20, num_clusters=4, num_examples=2000)
    real, labels = clusters.train.rows.copy(), clusters.train.labels
    noisy = np.random.default_rng(0).normal(clusters.test.rows, 1.0)
    expected = compute_cluster_scores(real, labels, noisy)
    real[0] = 1e6
    np.testing.assert_allclose(compute_cluster_scores(real, labels, noisy), expected, rtol=0.01)


def test_distant_samples_count_toward_no_cluster():
    clusters = data.synthetic(dimension=20, num_clusters=4, num_examples=2000)
    real, labels = clusters.train.rows, clusters.train.labels
    generated = np.where(labels[:, None] == 0, 1000 * real, real)
    scores = compute_cluster_scores(real, labels, generated)
    assert scores.share_error == pytest.approx(np.mean(labels == 0)) and scores.clusters_lost == 1
