import numpy as np
import pytest
import tensorflow as tf
from helpers.mcmc import compute_normal_log_prob, run_chain
from scipy import stats

from bayesgan_tf.mcmc import DiagonalPreconditioner, SGFHMCKernel, SGHMCKernel, StateLayout, sghmc

CHAIN_COUNT = 200
FACTOR = np.float32([[3, 0, 0], [0.9, 0.2, 0], [-0.5, 0.3, 0.4]])
PRECISION = np.linalg.inv(FACTOR @ FACTOR.T)


class DensePreconditioner:
    """A user's class: P is the target's covariance. It is unhashable, and not a dataclass."""

    __hash__ = None

    def create_state(self, layout):
        factor = layout.create_zeros([layout.size, layout.size]) + FACTOR
        return {"factor": factor, "last_gradient": [layout.create_zeros([layout.size])]}

    def update_state(self, state, gradient, step):
        return {"factor": state["factor"], "last_gradient": [gradient]}

    def scale_gradient(self, state, gradient):
        factor = state["factor"]
        return tf.linalg.matvec(factor, tf.linalg.matvec(factor, gradient, transpose_a=True))

    def scale_noise(self, state, noise):
        return tf.linalg.matvec(state["factor"], noise)


class UnscaledNoisePreconditioner(DensePreconditioner):
    def scale_noise(self, state, noise):
        return noise


def compute_correlated_log_prob(x):
    return -0.5 * tf.reduce_sum(x * (x @ PRECISION), axis=-1)


def compute_moment_z_scores(preconditioner, jit_compile=False):
    """Returns the z-scores of the whitened draws' moments, against mean 0 and covariance I."""
    kernel = SGHMCKernel(compute_correlated_log_prob, 0.005, preconditioner=preconditioner)
    draws = run_chain(kernel, tf.zeros([CHAIN_COUNT, 3]), 1000, 200, jit_compile).numpy()
    whitened = draws @ np.linalg.inv(FACTOR).T
    second_moments = np.einsum("tci,tcj->cij", whitened, whitened) / len(whitened) - np.eye(3)
    errors = np.hstack([whitened.mean(0), second_moments.reshape(CHAIN_COUNT, -1)])
    return np.abs(errors.mean(0)) / stats.sem(errors)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_dense_preconditioner_samples_a_correlated_gaussian(jit_compile):
    assert compute_moment_z_scores(DensePreconditioner(), jit_compile).max() < 4


def test_control_unscaled_noise_fails():
    assert compute_moment_z_scores(UnscaledNoisePreconditioner()).max() > 8


def test_eager_steps_match_graph_steps_without_tracing_the_preconditioner():
    calls = []

    class RecordingPreconditioner(DensePreconditioner):
        def update_state(self, state, gradient, step):
            calls.append(int(step))  # Fails on a symbolic tensor.
            return super().update_state(state, gradient, step)

    kernel = SGHMCKernel(compute_correlated_log_prob, 0.01, preconditioner=DensePreconditioner())
    eager_kernel = kernel.copy(preconditioner=RecordingPreconditioner())
    final_states = []
    for take_step in eager_kernel.one_step, tf.function(kernel.one_step, autograph=False):
        state = tf.ones([2, 3])
        results = kernel.bootstrap_results(state)
        for step in range(3):
            state, results = take_step(state, results, tf.constant([0, step]))
        final_states.append(state)
    assert calls == [0, 1, 2]
    np.testing.assert_allclose(*final_states, atol=1e-5)


def test_equal_diagonal_preconditioners_share_one_trace():
    state = tf.ones(2)
    for _ in range(3):
        kernel = SGHMCKernel(
            compute_normal_log_prob, 0.1, preconditioner=DiagonalPreconditioner(13)
        )
        kernel.one_step(state, kernel.bootstrap_results(state), seed=[0, 0])
    assert sghmc._compile_update(DiagonalPreconditioner(13)).experimental_get_tracing_count() == 1


def test_reseeding_copies_the_whole_state_from_the_parent():
    kernel = SGFHMCKernel(compute_correlated_log_prob, 0.01, preconditioner=DensePreconditioner())
    state = tf.eye(3)
    results = kernel.bootstrap_results(state)
    results = results._replace(mixture=results.mixture._replace(weights=tf.constant([0, 0.3, 0.7])))
    _, results = kernel.one_step(state, results, seed=[0, 0])
    assert results.parents.numpy().tolist() == [2, 1, 2]
    (last_gradient,) = results.inner_results.preconditioner_state["last_gradient"]
    np.testing.assert_allclose(last_gradient, -PRECISION[[2, 1, 2]], rtol=1e-5)


def test_diagonal_state_is_a_running_mean_and_then_an_exponential_average():
    preconditioner = DiagonalPreconditioner(memory=2)
    state = preconditioner.create_state(StateLayout(tf.zeros([1]), [1]))
    for step, (gradient, expected) in enumerate([(2.0, 4), (4.0, 10), (0.0, 5)]):
        state = preconditioner.update_state(state, tf.constant([[gradient]]), tf.constant(step))
        assert float(state.mean_square[0, 0]) == expected


def test_shorthand_and_general_update_match_the_diagonal_preconditioner():
    class DiagonalSubclass(DiagonalPreconditioner):
        """Takes the general update, which calls `scale_noise`."""

    def run_kernel(**settings):
        kernel = SGHMCKernel(compute_normal_log_prob, 0.1, prior_variance=2.0, **settings)
        return run_chain(kernel, tf.ones(2), 10)

    expected = run_kernel(precondition=True, preconditioner_memory=3)
    overridden = run_kernel(precondition=True, preconditioner=DiagonalPreconditioner(3))
    np.testing.assert_array_equal(overridden, expected)
    np.testing.assert_allclose(run_kernel(preconditioner=DiagonalSubclass(3)), expected, atol=1e-5)


def test_memory_below_1_raises():
    with pytest.raises(ValueError, match="memory must be at least 1, not 0"):
        DiagonalPreconditioner(0)
