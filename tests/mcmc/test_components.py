import numpy as np
import tensorflow as tf
from scipy import stats

from bayesgan_tf.mcmc.components import Components


def test_student_t_components_match_scipy():
    means, factors = np.float32([[-3, 1]]), np.float32([[[2, 0], [-1, 1]]])
    components = Components.from_factors(tf.ones(1), tf.constant(means), tf.constant(factors))
    points = tf.random.stateless_normal([5, 2], seed=[0, 0], stddev=2.0)
    expected = stats.multivariate_t(means[0], factors[0] @ factors[0].T, 3).logpdf(points)
    actual = components.compute_log_probs(components.whiten_points(points), 3.0)
    np.testing.assert_allclose(actual[:, 0], expected, 1e-5)
