import numpy as np
import pytest

from bayesgan_tf import data
from bayesgan_tf.evaluation.projection import PrincipalPlane


@pytest.mark.parametrize("size_ratio", [1.0, 0.7])
def test_synthetic_clusters_have_no_outliers(size_ratio):
    for seed in range(5):
        clusters = data.synthetic(size_ratio=size_ratio, num_examples=1000, seed=seed)
        train, test = (split.read_evenly_spaced(1000) for split in (clusters.train, clusters.test))
        assert PrincipalPlane(train).find_inliers(test).all()


def test_outlier_does_not_rotate_the_plane():
    real = np.random.default_rng(0).normal(size=(1000, 5)) * [3, 2, 1, 1, 1]
    expected = PrincipalPlane(real).project_points(real)
    plane = PrincipalPlane(np.vstack([real, np.full(5, 1e4)]))
    np.testing.assert_allclose(plane.project_points(real), expected, atol=1e-9)
