"""The baseline samplers. Each maps `(start, seed, **settings)` to draws, and is compiled by XLA.

The tempered ones receive the target's smallest deviation, and increase their step size as the
temperature rises. `*_GRID` holds the settings over which each is tuned.
"""

import functools
import types

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from targets import TENSORFLOW, Target

JAX = types.SimpleNamespace(**vars(jnp), logsumexp=jax.nn.logsumexp)
NUM_STEPS = 1000

REPLICA_GRID = {
    "num_replicas": [6, 14],
    "min_inverse_temperature": [0.03, 0.003],
    "step_scale": [0.6, 1.2],
    "num_leapfrog_steps": [3, 10],
}
SMC_GRID = {
    "num_temperatures": [15, 50],
    "step_scale": [0.6, 1.2],
    "num_leapfrog_steps": [3, 10, 25],
}
# Accuracy per second hardly depends on these two, so they are set for runs about as long as ours.
NUM_REPLICA_CHAINS, NUM_PARTICLES = 16, 4096


def create_replica_exchange(target: Target):
    @tf.function(jit_compile=True, autograph=False)
    def run_sampler(
        start, seed, num_replicas, min_inverse_temperature, step_scale, num_leapfrog_steps
    ):
        inverse_temperature = min_inverse_temperature ** tf.linspace(0.0, 1.0, num_replicas)
        step_sizes = (
            step_scale * target.min_deviation * tf.math.rsqrt(inverse_temperature)[:, None, None]
        )
        kernel = tfp.mcmc.ReplicaExchangeMC(
            functools.partial(target.log_prob, xp=TENSORFLOW),
            inverse_temperature,
            lambda log_prob: tfp.mcmc.HamiltonianMonteCarlo(
                log_prob, step_sizes, num_leapfrog_steps
            ),
            swap_proposal_fn=tfp.mcmc.even_odd_swap_proposal_fn(1.0),
        )
        return tfp.mcmc.sample_chain(
            NUM_STEPS, start, None, kernel, NUM_STEPS, trace_fn=None, seed=seed
        )

    def draw_samples(start, seed, num_replicas, **settings):
        tensors = {name: tf.constant(value) for name, value in settings.items()}
        start, seed = tf.constant(start[:NUM_REPLICA_CHAINS]), tf.constant([seed, 1])
        return run_sampler(start, seed, num_replicas, **tensors).numpy()

    return draw_samples


def create_tempered_smc(target: Target):
    """Starts from the dispersed Gaussian, whatever `start` is."""

    def compute_log_prior(x):
        return -0.5 * jnp.sum((x / target.scale) ** 2)

    kernel = blackjax.tempered_smc.build_kernel(
        compute_log_prior,
        lambda x: target.log_prob(x, JAX) - compute_log_prior(x),
        blackjax.hmc.build_kernel(),
        blackjax.hmc.init,
        blackjax.smc.resampling.systematic,
    )
    min_inverse_temperature = (target.min_deviation / target.scale) ** 2

    @jax.jit
    def run_sampler(key, num_temperatures, step_scale, num_leapfrog_steps):
        def run_tempering_step(index, state):
            # The last round stays at 1, to resample the particles to equal weights.
            inverse_temperature = min_inverse_temperature ** jnp.maximum(
                1 - index / num_temperatures, 0
            )
            settings = {
                "step_size": step_scale
                * target.min_deviation
                / jnp.sqrt(state.tempering_param + min_inverse_temperature),
                "inverse_mass_matrix": jnp.ones(target.size),
                "num_integration_steps": num_leapfrog_steps,
            }
            shared = blackjax.smc.extend_params(settings)
            return kernel(jax.random.fold_in(key, index), state, 1, inverse_temperature, shared)[0]

        particles = target.scale * jax.random.normal(key, (NUM_PARTICLES, target.size))
        state = blackjax.tempered_smc.init(particles)
        return jax.lax.fori_loop(1, num_temperatures + 2, run_tempering_step, state).particles

    return lambda _, seed, **settings: np.asarray(run_sampler(jax.random.key(seed), **settings))


def create_windowed_nuts(target: Target):
    """Self-tuning. It takes only joint distributions, so the target is added to a flat prior."""
    model = tfp.distributions.JointDistributionNamed(
        {
            "x": tfp.distributions.MultivariateNormalDiag(scale_diag=tf.fill([target.size], 1e4)),
            "target": lambda x: tfp.experimental.distributions.IncrementLogProb(
                target.log_prob(x, TENSORFLOW)
            ),
        }
    )

    @tf.function(jit_compile=True, autograph=False)
    def run_sampler(start, seed):
        return tfp.experimental.mcmc.windowed_adaptive_nuts(
            NUM_STEPS, model, n_chains=start.shape[0], num_adaptation_steps=NUM_STEPS,
            current_state={"x": start}, trace_fn=None, seed=seed, target=tf.zeros([0]),
        )["x"]  # fmt: skip

    return lambda start, seed: run_sampler(tf.constant(start), tf.constant([seed, 1])).numpy()
