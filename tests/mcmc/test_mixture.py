import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from bayesgan_tf.mcmc import Mixture
from bayesgan_tf.mcmc.components import assign_regions


def fit_random_mixture(seed, diagonal):
    """Updates a mixture with random weighted points, in batches of random sizes."""
    random = np.random.default_rng(seed)
    size, region_count = random.integers(1, 5, 2)
    points = random.normal(size=(60, size)) @ random.normal(size=(size, size)) + 10
    responsibilities = random.dirichlet(np.ones(region_count), 60)
    mixture = Mixture.from_means(tf.constant(random.normal(size=(region_count, size))), diagonal)
    for rows in np.split(np.arange(60), np.sort(random.integers(0, 60, 8))):
        mixture = mixture.update_moments(
            tf.constant(points[rows, None]), tf.constant(responsibilities[rows])
        )
    return mixture._replace(weights=tf.constant(responsibilities.mean(0))), points, responsibilities


def compute_covariance(points, diagonal, weights=None):
    full = np.atleast_2d(np.cov(points.T, aweights=weights, bias=True))
    return np.diag(full) if diagonal else full


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("seed", range(5))
class TestRandomMixtures:
    def test_running_moments_equal_the_weighted_moments(self, seed, diagonal):
        mixture, points, responsibilities = fit_random_mixture(seed, diagonal)
        for region, weights in enumerate(responsibilities.T):
            np.testing.assert_allclose(mixture.means[region], np.average(points, 0, weights))
            expected = compute_covariance(points, diagonal, weights)
            np.testing.assert_allclose(mixture.covariances[region], expected, atol=1e-10)

    def test_pooled_moments_equal_those_of_all_points(self, seed, diagonal):
        mixture, points, _ = fit_random_mixture(seed, diagonal)
        mean, pooled = mixture.compute_pooled_moments()
        np.testing.assert_allclose(mean, points.mean(0))
        np.testing.assert_allclose(pooled, compute_covariance(points, diagonal), atol=1e-10)

    def test_densities_match_scipy(self, seed, diagonal):
        mixture, points, _ = fit_random_mixture(seed, diagonal)
        matrices = tf.linalg.diag(mixture.covariances) if diagonal else mixture.covariances
        densities = np.transpose(
            [
                stats.multivariate_normal(mean, matrix + 1e-4 * np.diag(np.diag(matrix))).pdf(
                    points
                )
                for mean, matrix in zip(mixture.means.numpy(), matrices.numpy(), strict=True)
            ]
        )
        components = mixture.to_components()
        whitened = components.whiten_points(tf.constant(points))
        weighted = densities * mixture.weights.numpy()
        log_prob = tf.reduce_logsumexp(components.compute_weighted_log_probs(whitened), -1)
        np.testing.assert_allclose(log_prob, np.log(weighted.sum(1)), atol=1e-6)

        # SGFHMCKernel uses Eq. 9 without the weights, and FHMCKernel with them.
        for log_responsibilities, expected in [
            (
                tf.nn.log_softmax(mixture.compute_component_log_probs(tf.constant(points))),
                densities,
            ),
            (components.compute_log_responsibilities(whitened), weighted),
        ]:
            responsibilities = expected / expected.sum(1, keepdims=True)
            np.testing.assert_allclose(np.exp(log_responsibilities), responsibilities, atol=1e-6)
            np.testing.assert_array_equal(assign_regions(log_responsibilities), expected.argmax(1))


def test_short_memory_discounts_old_points():
    mixture = Mixture.from_means(tf.zeros([1, 1]), diagonal=True)
    for value in [0.0] * 100 + [1.0] * 100:
        mixture = mixture.update_moments(tf.fill([1, 1, 1], value), tf.ones([1, 1]), memory=10.0)
    assert float(mixture.means[0, 0]) == pytest.approx(1, abs=1e-3)
