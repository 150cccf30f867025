import numpy as np
import pytest
import tensorflow as tf

from bayesgan_tf.mcmc import fitting
from bayesgan_tf.mcmc.components import Components


@pytest.mark.parametrize("seed", range(5))
def test_gradients_fit_a_gaussian_exactly_from_few_points(seed):
    random = np.random.default_rng(seed)
    size = random.integers(1, 8)
    mean, root = random.normal(size=size), random.normal(size=(size, size))
    covariance = root @ root.T + 0.01 * np.eye(size)
    points = random.normal(size=(size + 3, 1, size))
    gradients = (mean - points) @ np.linalg.inv(covariance)
    standard_normal = Components.from_factors(
        *map(tf.constant, [np.ones(1), np.zeros((1, size)), np.eye(size)[None]])
    )
    weights = tf.ones([size + 3, 1], tf.float64)
    moments = fitting.Moments.create_empty(standard_normal).add_points(points, gradients, weights)
    fitted = fitting.refit_components(standard_normal, moments, prior_count=0.0)
    np.testing.assert_allclose(fitted.means[0], mean, atol=1e-5)
    np.testing.assert_allclose(fitted.factors[0], np.linalg.cholesky(covariance), atol=1e-5)


def test_near_duplicate_regions_merge():
    means = tf.constant([[0.0], [0.3], [5.0], [0.0]])
    factors = tf.constant([[1.0], [1.1], [1], [9]])
    components = Components.from_factors(tf.fill([4], 0.25), means, factors)
    merged = fitting.update_weights(components, tf.constant([1.0, 2.0, 3.0, 4.0]))
    np.testing.assert_allclose(merged.weights, [0, 0.3, 0.3, 0.4], atol=1e-6)
