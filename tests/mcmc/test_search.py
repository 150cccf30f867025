import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from helpers.mcmc import MODE_FACTORS, MODE_MEANS, MODE_WEIGHTS, compute_trimodal_log_prob

from bayesgan_tf.mcmc import StateLayout
from bayesgan_tf.mcmc.density import Density
from bayesgan_tf.mcmc.search import find_modes
from bayesgan_tf.mcmc.warmup import fit_initial_mixture


def test_search_and_initial_fit_run_without_a_kernel_in_free_coordinates():
    start = tf.zeros([32, 2])
    layout = StateLayout(start, [32], tfp.bijectors.Scale(2.0))
    density = Density(compute_trimodal_log_prob, layout)

    @tf.function(autograph=False)
    def fit_mixture(position):
        modes = find_modes(density, position, num_modes=4, seed=tf.constant([0, 1]))
        return modes, *fit_initial_mixture(density, modes, position, False, tf.constant([0, 2]))

    modes, components, is_crowded = fit_mixture(layout.flatten_state(start))
    assert modes.count == 3 and not is_crowded
    np.testing.assert_allclose(components.weights, [*MODE_WEIGHTS, 0], atol=0.02)
    np.testing.assert_allclose(components.means[:3], MODE_MEANS / 2, atol=0.05)
    np.testing.assert_allclose(components.factors[:3], MODE_FACTORS / 2, atol=0.02)
