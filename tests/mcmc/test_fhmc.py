import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from helpers.mcmc import (
    MODE_FACTORS,
    MODE_WEIGHTS,
    compute_mode_fractions,
    compute_trimodal_log_prob,
    run_chain,
)

from bayesgan_tf import FHMCKernel

tfd = tfp.distributions
WARMUP_STEPS = 300


def create_kernel(target, **settings):
    return FHMCKernel(target, **{"num_adaptation_steps": WARMUP_STEPS} | settings)


def test_one_unbatched_chain_recovers_the_mode_weights():
    def target(x):
        return compute_trimodal_log_prob(tf.ensure_shape(x, [2]))

    draws = run_chain(FHMCKernel(target), tf.constant([0.0, 30]), 10_000, 1000, jit_compile=True)
    np.testing.assert_allclose(compute_mode_fractions(draws), MODE_WEIGHTS, atol=0.02)


def test_two_chain_axes_in_float64_with_student_t_components():
    kernel = create_kernel(compute_trimodal_log_prob, degrees_of_freedom=5.0)
    draws = run_chain(kernel, tf.zeros([4, 8, 2], tf.float64), 500, WARMUP_STEPS)
    assert draws.shape == (500, 4, 8, 2) and draws.dtype == tf.float64
    np.testing.assert_allclose(compute_mode_fractions(draws), MODE_WEIGHTS, atol=0.02)
    first_mode_draws = draws.numpy()[draws.numpy()[..., 0] < -10]
    expected = MODE_FACTORS[0] @ MODE_FACTORS[0].T
    np.testing.assert_allclose(np.cov(first_mode_draws.T), expected, rtol=0.1)


def test_copied_kernel_resumes_eager_steps_exactly():
    kernel = create_kernel(compute_trimodal_log_prob, num_adaptation_steps=30)

    def take_steps(kernel, state, results, steps):
        for step in steps:
            state, results = kernel.one_step(state, results, seed=[0, step])
        return state, results

    start = tf.ones([8, 2])
    initial = start, kernel.bootstrap_results(start)
    expected, results = take_steps(kernel, *initial, range(40))
    saved = tf.nest.map_structure(np.asarray, take_steps(kernel, *initial, range(15)))
    restored = tf.nest.map_structure(tf.constant, saved)
    resumed, _ = take_steps(kernel.copy(), *restored, range(15, 40))
    np.testing.assert_array_equal(resumed, expected)
    assert np.count_nonzero(results.mixture.weights) == 3


def test_default_trace_omits_the_mixture_but_trace_fn_can_read_it():
    kernel = create_kernel(lambda x: -tf.reduce_sum(x**2, -1), num_adaptation_steps=0)
    draws, (trace, means), final_results = run_chain(
        kernel,
        tf.ones([4, 100]),
        50,
        trace_fn=lambda _, results: (results, results.mixture.means),
        return_final_kernel_results=True,
    )
    assert sum(leaf.numpy().nbytes for leaf in tf.nest.flatten(trace)) < draws.numpy().nbytes / 5
    assert trace.region.shape == (50, 4) and means.shape == (50, 8, 100)
    assert final_results.mixture.covariances.shape == (8, 100, 100)


def test_large_state_has_diagonal_covariances():
    scales = np.geomspace(0.01, 1, 500, dtype=np.float32)
    kernel = create_kernel(
        lambda x: -tf.reduce_sum(((x - 5) / scales) ** 2, -1) / 2, num_searches=0
    )
    draws, _, results = run_chain(
        kernel, tf.zeros([8, 500]), 500, WARMUP_STEPS, trace_fn=lambda *_: (),
        return_final_kernel_results=True,
    )  # fmt: skip
    assert results.mixture.covariances.shape == (8, 500)
    np.testing.assert_allclose(np.std(draws, axis=(0, 1)), scales, rtol=0.15)


def test_outer_dual_averaging_sets_the_step_size():
    kernel = tfp.mcmc.DualAveragingStepSizeAdaptation(
        create_kernel(compute_trimodal_log_prob), WARMUP_STEPS, target_accept_prob=0.6
    )
    draws, log_ratios = run_chain(
        kernel, tf.zeros([32, 2]), 500, WARMUP_STEPS,
        trace_fn=lambda _, results: results.inner_results.log_accept_ratio,
    )  # fmt: skip
    np.testing.assert_allclose(compute_mode_fractions(draws), MODE_WEIGHTS, atol=0.02)
    # The kernel's own tuning gives 0.85.
    assert np.exp(np.minimum(log_ratios, 0)).mean() == pytest.approx(0.6, abs=0.12)


def test_nests_in_a_transformed_kernel():
    kernel = tfp.mcmc.TransformedTransitionKernel(
        create_kernel(lambda x: 7 * tf.math.log(x) - 2 * x, num_modes=1, num_searches=0),
        tfp.bijectors.Exp(),
    )
    draws = run_chain(kernel, tf.ones(64), 200, WARMUP_STEPS)
    np.testing.assert_allclose([np.mean(draws), np.var(draws)], [4, 2], rtol=0.06)  # Gamma(8, 2).


def test_initial_modes_add_a_narrow_mode_that_the_search_misses():
    target = tfd.MixtureSameFamily(
        tfd.Categorical(probs=[0.5, 0.5]),
        tfd.MultivariateNormalDiag([[0.0] * 5, [3.0] * 5], [[1.0] * 5, [0.01] * 5]),
    )

    def compute_narrow_fraction(**settings):
        kernel = create_kernel(target.log_prob, **settings)
        draws = run_chain(kernel, tf.zeros([16, 5]), 500, WARMUP_STEPS)
        return np.mean(draws.numpy().min(-1) > 2.9)

    assert compute_narrow_fraction() == 0
    assert compute_narrow_fraction(initial_modes=[[3.0] * 5]) == pytest.approx(0.5, abs=0.03)


def test_unbounded_adaptation_diminishes_and_converges():
    """The paper's Lemmas 2 and 3, on a target that no Gaussian fits exactly."""
    target = tfd.MixtureSameFamily(
        tfd.Categorical(probs=[0.7, 0.3]), tfd.Gumbel([-20.0, 20.0], [1, 2])
    )

    def trace_settings(_, results):
        weights, means, covariances, _ = results.mixture
        return tf.concat([weights, means[:, 0], covariances[:, 0, 0], [results.step_size]], axis=0)

    kernel = FHMCKernel(target.log_prob, num_modes=2, num_adaptation_steps=None)
    draws, trace = run_chain(kernel, tf.zeros(32), 9000, jit_compile=True, trace_fn=trace_settings)
    changes = np.abs(np.diff(trace, axis=0)).max(axis=1)
    early, middle, late = (part.max() for part in np.split(changes, [100, 2000]))
    assert early > middle > late > 0 and late < early / 5
    quantiles = np.quantile(draws[1000:], levels := np.linspace(0.05, 0.95, 19))
    np.testing.assert_allclose(target.cdf(np.float32(quantiles)), levels, atol=0.01)


def test_non_finite_density_rejects_the_move():
    # Outside the support, the log density is NaN for 64 chains and -inf for the other 64.
    outside_values = tf.constant([[np.nan], [-np.inf]])
    kernel = create_kernel(lambda x: tf.where(x > 0, -(x**2) / 2, outside_values))
    draws, _, results = run_chain(
        kernel, tf.ones([2, 64]), 500, WARMUP_STEPS, trace_fn=lambda *_: (),
        return_final_kernel_results=True,
    )  # fmt: skip
    assert np.min(draws) > 0
    np.testing.assert_allclose(np.mean(draws, axis=(0, 2)), np.sqrt(2 / np.pi), rtol=0, atol=0.03)
    assert all(np.isfinite(field).all() for field in results.mixture)
