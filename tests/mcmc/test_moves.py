"""Each move must leave the target invariant, even under a poorly fitted mixture."""

import functools

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from scipy import stats

from bayesgan_tf.mcmc import StateLayout, fitting
from bayesgan_tf.mcmc.components import Components
from bayesgan_tf.mcmc.density import Density
from bayesgan_tf.mcmc.moves import Moves

tfd = tfp.distributions
CHAIN_COUNT = 20_000
TARGET = tfd.MixtureSameFamily(
    tfd.Categorical(probs=[0.7, 0.3]),
    tfd.MultivariateNormalTriL([[-2.0, 0], [2, 1]], [[[1.0, 0], [0.5, 0.7]], [[0.4, 0], [0, 0.8]]]),
)
WEIGHTS = tf.constant([0.15, 0.0, 0.6, 0.25])
MEANS = tf.constant([[-3.0, 1], [9, 9], [1, 0], [0, 2]])
FACTORS = tf.constant(
    [[[2.0, 0], [-1, 1]], [[1, 0], [0, 1]], [[0.6, 0], [0.3, 0.7]], [[1, 0], [0, 1.5]]]
)
FULL = Components.from_factors(WEIGHTS, MEANS, FACTORS)
DIAGONAL = Components.from_factors(WEIGHTS, MEANS, tf.linalg.diag_part(FACTORS))


class MovesWithoutJacobian(Moves):
    def get_log_jacobian(self, region):
        return 0.0


class MovesWithoutResponsibility(Moves):
    def get_log_responsibility(self, state, region):
        return tf.zeros_like(state.point.log_prob)


def compute_statistics(draws):
    return [*draws.numpy().T, TARGET.log_prob(draws).numpy()]


@functools.cache
def create_inputs():
    """Returns the density, exact draws to start from, and the statistics of independent draws."""
    start = TARGET.sample(CHAIN_COUNT, seed=[0, 0])
    density = Density(TARGET.log_prob, StateLayout(start, [CHAIN_COUNT]))
    return density, start, compute_statistics(TARGET.sample(5 * CHAIN_COUNT, seed=[2, 0]))


def compute_min_p_value(move, components=FULL, degrees_of_freedom=None, moves_class=Moves):
    """Applies `move` ten times to exact draws, and compares them with independent exact draws."""
    density, start, expected_statistics = create_inputs()
    moves = moves_class(density, components, degrees_of_freedom)

    @tf.function(autograph=False)
    def apply_move(point, seed):
        region_seed, move_seed = tf.unstack(tf.random.split(seed))
        current = moves.whiten_point(point)
        region = moves.draw_region(current, region_seed)
        if move == "cross":
            return moves.apply_cross_mode_move(current, region, move_seed)[0].point
        factors = tf.gather(components.factors, region)
        if move == "fold":
            factors = tf.broadcast_to(fitting.compute_pooled_factor(components), factors.shape)
        step_size = 0.3 + 0.1 * tf.cast(region, tf.float32) * (move == "local")
        arguments = factors, step_size, tf.constant(3), move == "fold", move_seed
        return moves.apply_hamiltonian_move(current, region, *arguments)[0].point

    point = density(start)
    for index in range(10):
        point = apply_move(point, tf.constant([1, index]))
    assert np.mean(point.position != start) > 0.25  # A move that always rejects is also invariant.
    pairs = zip(compute_statistics(point.position), expected_statistics, strict=True)
    return min(stats.ks_2samp(*pair).pvalue for pair in pairs)


@pytest.mark.parametrize("move", ["local", "cross", "fold"])
@pytest.mark.parametrize(
    ("components", "degrees_of_freedom"),
    [(FULL, None), (DIAGONAL, 3.0)],
    ids=["full", "diagonal_t"],
)
def test_move_leaves_the_target_invariant(move, components, degrees_of_freedom):
    assert compute_min_p_value(move, components, degrees_of_freedom) > 1e-3


@pytest.mark.parametrize(
    ("move", "moves_class"),
    [
        ("cross", MovesWithoutJacobian),
        ("cross", MovesWithoutResponsibility),
        ("local", MovesWithoutResponsibility),
    ],
)
def test_control_move_with_a_missing_term_fails(move, moves_class):
    assert compute_min_p_value(move, moves_class=moves_class) < 1e-10
