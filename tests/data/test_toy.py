import numpy as np

from bayesgan_tf import data


def test_synthetic_clusters_are_planar_and_follow_size_ratio():
    train = data.synthetic(dimension=20, num_clusters=3, size_ratio=0.5).train
    np.testing.assert_allclose(
        np.bincount(train.labels) / len(train), np.r_[4, 2, 1] / 7, atol=0.02
    )
    cluster = train.rows[train.labels == 0]
    variances = np.linalg.eigvalsh(np.cov(cluster.T))
    assert variances[-2] > 50
    np.testing.assert_allclose(variances[:-2], 0.001, rtol=0.2)
