import numpy as np
import pytest
import tensorflow as tf
from helpers.mcmc import run_chain
from scipy import stats

from bayesgan_tf.mcmc import (
    DiagonalPreconditioner,
    KroneckerPreconditioner,
    SGFHMCKernel,
    SGHMCKernel,
    StateLayout,
)

CHAIN_COUNT = 200
SETTINGS = {"factor_memory": 400, "update_interval": 4, "num_adaptation_steps": 800}


def create_whitener(size, seed):
    """Returns the inverse root of a covariance whose deviations span a factor of 10."""
    return np.float32(stats.ortho_group.rvs(size, random_state=seed) * np.geomspace(1, 10, size))


ROW_WHITENER, COLUMN_WHITENER = create_whitener(3, 0), create_whitener(2, 1)


def whiten(x):
    return ROW_WHITENER.T @ (x - 1) @ COLUMN_WHITENER


def compute_matrix_normal_log_prob(x):
    whitened = tf.matmul(ROW_WHITENER, x - 1, transpose_a=True) @ COLUMN_WHITENER
    return -0.5 * tf.reduce_sum(tf.square(whitened), axis=[1, 2])


def draw_whitened(preconditioner):
    kernel = SGHMCKernel(compute_matrix_normal_log_prob, 2e-4, 0.1, preconditioner=preconditioner)
    draws = run_chain(kernel, tf.ones([CHAIN_COUNT, 3, 2]), 2000, 1500, True).numpy()
    return whiten(draws).reshape(len(draws), CHAIN_COUNT, 6)


def compute_max_z_score(whitened):
    second_moments = np.einsum("tci,tcj->cij", whitened, whitened) / len(whitened) - np.eye(6)
    errors = np.hstack([whitened.mean(0), second_moments.reshape(CHAIN_COUNT, -1)])
    return np.max(np.abs(errors.mean(0)) / stats.sem(errors))


def test_matrix_normal_is_sampled_exactly_and_mixes_faster_than_with_the_diagonal():
    kronecker = draw_whitened(KroneckerPreconditioner(**SETTINGS))
    assert compute_max_z_score(kronecker) < 4
    diagonal = draw_whitened(DiagonalPreconditioner())
    jumps = [np.mean(np.square(x[50:] - x[:-50]), (0, 1)).min() for x in (kronecker, diagonal)]
    assert jumps[0] > 5 * jumps[1]


def test_control_noise_that_is_scaled_outside_the_eigenbasis_fails():
    class UnrotatedNoise(KroneckerPreconditioner):
        def scale_noise(self, state, noise):
            return noise * tf.reshape(state[0].mean_square + 1e-4, noise.shape) ** -0.25

    assert compute_max_z_score(draw_whitened(UnrotatedNoise(**SETTINGS))) > 8


@pytest.mark.parametrize(
    ("chain_shape", "part_shapes"),
    [([], [[3, 4]]), ([2], [[], [5], [2, 2, 3, 2]]), ([1, 2], [[7, 3], [12, 1]])],
    ids=["no_chains", "convolution", "long_axes"],
)
def test_noise_covariance_equals_the_matrix_that_scales_gradients(chain_shape, part_shapes):
    preconditioner = KroneckerPreconditioner(update_interval=1, max_axis_size=4)
    layout = StateLayout([tf.zeros(chain_shape + shape) for shape in part_shapes], chain_shape)
    state, shape = preconditioner.create_state(layout), [*chain_shape, layout.size]
    for step in range(3):
        gradient = tf.random.stateless_normal(shape, [0, step], mean=1.0)
        state = preconditioner.update_state(state, gradient, tf.constant(step, tf.int64))
    units = [tf.broadcast_to(row, shape) for row in tf.eye(layout.size)]
    matrix, root = (
        np.stack([scale(state, unit) for unit in units], axis=-1)
        for scale in (preconditioner.scale_gradient, preconditioner.scale_noise)
    )
    np.testing.assert_allclose(root @ root.swapaxes(-1, -2), matrix, atol=1e-3)
    assert np.abs(np.triu(matrix, 1)).max() > 0.01


@pytest.mark.parametrize("shape", [[4096, 4096], [3, 3, 1024, 1024], [100_003, 64], [10**6, 1]])
def test_memory_is_linear_in_the_weights(shape):
    layout = StateLayout(tf.TensorSpec(shape), [])
    state = tf.function(lambda: KroneckerPreconditioner().create_state(layout), autograph=False)
    leaves = tf.nest.flatten(state.get_concrete_function().structured_outputs)
    assert sum(leaf.shape.num_elements() for leaf in leaves) < 1.1 * layout.size


@pytest.mark.parametrize("pool_chains", [False, True])
def test_state_is_constant_after_adaptation_and_reseeding_copies_it(pool_chains):
    preconditioner = KroneckerPreconditioner(
        update_interval=1, pool_chains=pool_chains, num_adaptation_steps=2
    )
    kernel = SGFHMCKernel(compute_matrix_normal_log_prob, 1e-3, preconditioner=preconditioner)
    state = tf.random.stateless_normal([3, 3, 2], [0, 0])
    results = kernel.bootstrap_results(state)
    for step in range(2):
        state, results = kernel.one_step(state, results, seed=[0, step])
    before = results.inner_results.preconditioner_state
    assert np.allclose(*before[0].bases[0][:2]) == pool_chains
    results = results._replace(mixture=results.mixture._replace(weights=tf.constant([0, 0.3, 0.7])))
    after = kernel.one_step(state, results, seed=[0, 2])[1].inner_results.preconditioner_state
    for old, new in zip(*map(tf.nest.flatten, (before, after)), strict=True):
        np.testing.assert_array_equal(new, old.numpy()[[2, 1, 2]])
