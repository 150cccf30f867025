"""Targets and a chain runner for the tests of `bayesgan_tf.mcmc`."""

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

MODE_WEIGHTS = [0.6, 0.3, 0.1]
MODE_MEANS = np.array([[-20.0, 0], [20, 0], [0, 30]])
MODE_FACTORS = np.array([[[1, 0], [2, 0.1]], [[0.5, 0], [0, 0.5]], [[1.5, 0], [-1, 1]]])


def compute_trimodal_log_prob(x):
    """A mixture of three separated Gaussians in 2 dimensions, in the dtype of `x`."""
    means, factors, inverses, weights = (
        tf.constant(values, x.dtype)
        for values in (MODE_MEANS, MODE_FACTORS, np.linalg.inv(MODE_FACTORS), MODE_WEIGHTS)
    )
    whitened = tf.linalg.matvec(inverses, x[..., None, :] - means)
    constants = tf.math.log(weights / factors[:, 0, 0] / factors[:, 1, 1])
    return tf.reduce_logsumexp(constants - tf.reduce_sum(whitened**2, -1) / 2, -1)


def compute_mode_fractions(draws):
    """Returns the fraction of `draws` that is nearest to each of `MODE_MEANS`."""
    nearest = np.linalg.norm(np.reshape(draws, [-1, 1, 2]) - MODE_MEANS, axis=-1).argmin(-1)
    return np.bincount(nearest, minlength=3) / len(nearest)


def compute_normal_log_prob(x):
    return -0.5 * tf.square(x)


def run_chain(kernel, start, num_results, num_burnin_steps=0, jit_compile=False, **settings):
    """Runs `tfp.mcmc.sample_chain` as a graph. By default it has a fixed seed and no trace."""

    @tf.function(autograph=False, jit_compile=jit_compile)
    def sample_chain():
        return tfp.mcmc.sample_chain(
            num_results,
            start,
            kernel=kernel,
            num_burnin_steps=num_burnin_steps,
            **{"trace_fn": None, "seed": [1, 2]} | settings,
        )

    return sample_chain()
