import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from helpers.mcmc import run_chain

from bayesgan_tf import SGFHMCKernel
from bayesgan_tf.mcmc import Estimate

tfd = tfp.distributions
WEIGHTS = [0.6, 0.3, 0.1]
MEANS = np.float32([[-20, 0], [20, 0], [0, 30]])
FACTORS = np.float32([[[1, 0], [0.9, 0.5]], [[0.5, 0], [0, 0.5]], [[1.5, 0], [-1, 1]]])
TARGET = tfd.MixtureSameFamily(
    tfd.Categorical(probs=WEIGHTS), tfd.MultivariateNormalTriL(MEANS, FACTORS)
)


def run_kernel(start, target=TARGET.log_prob, num_results=8000, jit_compile=False, **settings):
    """Returns the chains' positions and the region at each step, and the final results."""
    positions, regions, results = run_chain(
        SGFHMCKernel(target, 0.05, memory=4000, **settings),
        tf.constant(start, tf.float32),
        num_results,
        num_burnin_steps=2000,
        jit_compile=jit_compile,
        trace_fn=lambda _, results: results.region,
        return_final_kernel_results=True,
        seed=[3, 4],
    )
    return positions.numpy(), regions.numpy(), results


def test_recovers_the_modes_and_their_weights():
    positions, regions, results = run_kernel(MEANS + 3, jit_compile=True)
    mixture = results.mixture
    np.testing.assert_allclose(mixture.weights, WEIGHTS, atol=0.03)
    np.testing.assert_allclose(mixture.means, MEANS, atol=0.2)
    np.testing.assert_allclose(mixture.covariances, FACTORS @ FACTORS.swapaxes(1, 2), atol=0.4)
    draws = positions[np.arange(len(regions)), regions]
    draw_regions = np.argmax(mixture.compute_component_log_probs(draws), axis=-1)
    np.testing.assert_allclose(np.bincount(draw_regions) / len(draws), WEIGHTS, atol=0.04)
    assert 0 < results.num_accepted < results.num_proposed
    assert int(results.num_proposed) == pytest.approx(0.3 * (10_000 - 200), rel=0.05)


def test_control_without_the_cross_mode_move_the_weights_stay_equal():
    _, regions, results = run_kernel(MEANS, cross_mode_prob=0.0, num_results=100)
    np.testing.assert_allclose(results.mixture.weights, 1 / 3, rtol=1e-6)
    assert not regions.any()


def test_chains_in_one_mode_divide_its_weight():
    modes = [0, 1, 1, 1, 2]
    weights = run_kernel(MEANS[modes])[2].mixture.weights
    np.testing.assert_allclose(np.bincount(modes, weights), WEIGHTS, atol=0.03)


def test_weights_follow_the_log_mass_from_the_target():
    def target(x):
        return Estimate(TARGET.log_prob(x), log_mass=tf.math.log([1.0, 2.0, 7.0]))

    weights = run_kernel(MEANS, target, num_results=3000)[2].mixture.weights
    np.testing.assert_allclose(weights, [0.1, 0.2, 0.7], atol=0.01)


@pytest.mark.parametrize(("min_share", "expected_mean"), [(0.02, -20), (0.0, 20)])
def test_region_below_min_share_is_reseeded(min_share, expected_mean):
    target = tfd.MixtureSameFamily(tfd.Categorical([0.0, -30.0]), tfd.Normal([-20.0, 20.0], 1.0))
    positions, _, results = run_kernel(
        [-20, 20], target.log_prob, 2000, jit_compile=min_share > 0, min_share=min_share
    )
    assert positions[1000:, 1].mean() == pytest.approx(expected_mean, abs=1)
    assert np.sum(results.mixture.weights) == pytest.approx(1)


def test_large_state_has_diagonal_covariances():
    kernel = SGFHMCKernel(lambda x: -tf.reduce_sum(tf.square(x), -1), 0.1)
    assert kernel.bootstrap_results(tf.ones([4, 1000])).mixture.covariances.shape == (4, 1000)


def test_state_without_a_region_axis_raises():
    with pytest.raises(ValueError, match="one chain for each region"):
        SGFHMCKernel(TARGET.log_prob, 0.1).bootstrap_results(tf.zeros(2))
