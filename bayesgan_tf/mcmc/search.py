"""Finds the target's modes, by running L-BFGS from many starting points at many scales."""

import math
from typing import NamedTuple

import tensorflow as tf

from bayesgan_tf.mcmc.batch_ops import dot, select_rows
from bayesgan_tf.mcmc.density import Density, Point
from bayesgan_tf.mcmc.lbfgs import LBFGSState, run_lbfgs
from bayesgan_tf.mcmc.seeds import derive_seed, derive_seeds
from bayesgan_tf.mcmc.structures import State

_MAX_RANDOM_BATCHES = 256
# The range of a random start's distance from its center, in standard deviations of the given
# starts or of a mode.
_DISTANCE_RANGE = 0.3, 100.0
# Two maxima are one mode if the log density between them is concave to within this many nats.
_CONCAVITY_TOLERANCE = 0.5
# A target with two modes is likely to have more, so its search budget is multiplied by this.
_MULTIMODAL_BUDGET_FACTOR = 4
# Bounds the cost on a target where L-BFGS converges slowly.
_MAX_MEAN_ITERATIONS = 100


class ModeCandidates(NamedTuple):
    """The distinct local maxima found so far, in the first `count` rows.

    Attributes:
        positions: `[num_modes, size]`.
        log_probs: The log density at each position, or -inf in an empty row.
        variances: An initial estimate of each mode's variance.
        max_dropped_log_prob: The highest log density of a mode dropped because all rows were full.
    """

    positions: tf.Tensor
    log_probs: tf.Tensor
    variances: tf.Tensor
    max_dropped_log_prob: tf.Tensor

    @property
    def count(self) -> tf.Tensor:
        return tf.reduce_sum(tf.cast(tf.math.is_finite(self.log_probs), tf.int32))


def get_log_prob_margin(size: int) -> float:
    """Returns the gap to the best mode, in nats, beyond which a mode's mass is negligible."""
    return 15.0 + size


def find_modes(
    density: Density,
    position: tf.Tensor,
    num_modes: int,
    seed: tf.Tensor,
    initial_modes: State | None = None,
    num_searches: int | None = None,
) -> ModeCandidates:
    """Runs L-BFGS from `initial_modes` and the chains, and then from random starts.

    Args:
        density: The target.
        position: The chains' positions, `[chains, size]`. Each batch has one run for each chain.
        num_modes: The maximum number of modes to return. Those of highest density are kept.
        seed: A stateless seed.
        initial_modes: As for `FHMCKernel`, in free coordinates.
        num_searches: As for `FHMCKernel`.
    """
    chain_count, size = position.shape
    starts = position
    if initial_modes is not None:
        initial_positions = density.layout.flatten_points(initial_modes, "initial_modes")
        starts = tf.concat([initial_positions, position], axis=0)
    batch_count = math.ceil(starts.shape[0] / chain_count)
    indices = tf.reshape(tf.range(batch_count * chain_count) % starts.shape[0], [-1, chain_count])
    if num_searches is None:
        num_searches = 1536 if size <= 32 else 256
    random_batch_count = min(math.ceil(num_searches / chain_count), _MAX_RANDOM_BATCHES)
    return _search_batches(density, tf.gather(starts, indices), num_modes, random_batch_count, seed)


def _search_batches(
    density: Density,
    given_starts: tf.Tensor,
    num_modes: int,
    random_batch_count: int,
    seed: tf.Tensor,
) -> ModeCandidates:
    """Searches from each batch of `given_starts`, `[batches, chains, size]`, then random ones."""
    given_batch_count, _, size = given_starts.shape
    points = tf.reshape(given_starts, [-1, size])
    start_stddev = tf.sqrt(tf.reduce_mean(tf.math.reduce_variance(points, axis=0)))

    def search_batch(index: tf.Tensor, total_iterations: tf.Tensor, modes: ModeCandidates) -> tuple:
        is_given = index < given_batch_count
        given = tf.gather(given_starts, index % given_batch_count)
        random_starts, distances = _draw_starts(
            given, start_stddev, modes, derive_seed(seed, index)
        )
        # A run that starts exactly at a mode has a zero gradient, and so no curvature estimate.
        perturbed = given * (1 + 1e-5) + 1e-7
        start = density(tf.where(is_given, perturbed, random_starts))
        step_length = 0.1 * tf.where(is_given, tf.ones_like(distances), distances)
        iteration_count, runs = run_lbfgs(
            density, start, step_length, max_active_fraction=tf.where(is_given, 0.0, 0.2)
        )
        # A run from a given start is kept even if unconverged: no other run may reach its mode.
        is_candidate = runs.has_converged | (is_given & tf.math.is_finite(runs.point.log_prob))
        modes = _add_new_modes(density, modes, runs, is_candidate)
        return index + 1, total_iterations + iteration_count, modes

    def should_continue(
        index: tf.Tensor, total_iterations: tf.Tensor, modes: ModeCandidates
    ) -> tf.Tensor:
        threshold = tf.reduce_max(modes.log_probs) - get_log_prob_margin(size)
        is_multimodal = tf.math.count_nonzero(modes.log_probs > threshold) > 1
        max_batches = random_batch_count * tf.where(is_multimodal, _MULTIMODAL_BUDGET_FACTOR, 1)
        has_budget = (index < given_batch_count + max_batches) & (
            total_iterations < _MAX_MEAN_ITERATIONS * max_batches
        )
        return (index < given_batch_count) | has_budget

    negative_infinity = tf.constant(float("-inf"), given_starts.dtype)
    positions = tf.broadcast_to(points[0], [num_modes, size])
    empty = ModeCandidates(
        positions=positions,
        log_probs=tf.fill([num_modes], negative_infinity),
        variances=tf.ones_like(positions[:, 0]),
        max_dropped_log_prob=negative_infinity,
    )
    return tf.while_loop(should_continue, search_batch, (0, 0, empty))[2]


def _draw_starts(
    given: tf.Tensor, start_stddev: tf.Tensor, modes: ModeCandidates, seed: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns random starts centered on `given` or on known modes, and their distances to those."""
    uniform_seed, direction_seed = derive_seeds(seed, 2)
    count, size = given.shape
    uniform_draws = tf.random.stateless_uniform([5, count], uniform_seed, dtype=given.dtype)
    *index_draws, center_draw, distance_draw, scale_draw = tf.unstack(uniform_draws)
    index, other_index = (
        tf.cast(draw * tf.cast(modes.count, draw.dtype), tf.int32) for draw in index_draws
    )
    mode, other_mode = tf.gather(modes.positions, index), tf.gather(modes.positions, other_index)
    centers = select_rows(center_draw < 0.7, mode, given)

    def draw_log_uniform(low: float, high: float) -> tf.Tensor:
        return low * (high / low) ** distance_draw

    # The distances between known modes estimate those to unknown ones, and a mode's standard
    # deviation is a lower bound.
    separations = tf.norm(mode - other_mode, axis=-1)
    mode_stddev = tf.sqrt(tf.gather(modes.variances, index))
    scale = tf.where(scale_draw < 0.25, mode_stddev, tf.maximum(start_stddev, 1))
    default_distances = scale * math.sqrt(size) * draw_log_uniform(*_DISTANCE_RANGE)
    uses_separation = (separations > 0) & (scale_draw > 0.6)
    distances = tf.where(
        uses_separation, separations * draw_log_uniform(0.3, 2.0), default_distances
    )
    directions = tf.random.stateless_normal([count, size], direction_seed, dtype=given.dtype)
    return centers + distances[:, None] * tf.math.l2_normalize(directions, axis=-1), distances


def _add_new_modes(
    density: Density, modes: ModeCandidates, runs: LBFGSState, is_new: tf.Tensor
) -> ModeCandidates:
    """Discards the runs that ended at a known mode, and adds the rest in descending density.

    If all rows are full, a new mode replaces the one of lowest density, provided that it is higher.
    """
    endpoints, known_count = runs.point, modes.count
    dtype_min = endpoints.log_prob.dtype.min

    def process_mode(index: tf.Tensor, modes: ModeCandidates, is_new: tf.Tensor) -> tuple:
        is_known = index < known_count
        best_run = tf.argmax(tf.where(is_new, endpoints.log_prob, dtype_min), output_type=tf.int32)
        # Indexing with [] would make XLA compile again for each value of the target's data.
        known = (tf.gather(field, tf.minimum(index, field.shape[0] - 1)) for field in modes[:3])
        run_fields = endpoints.position, endpoints.log_prob, runs.variance
        found = (tf.gather(field, best_run) for field in run_fields)
        position, log_prob, variance = (
            tf.where(is_known, *pair) for pair in zip(known, found, strict=True)
        )
        is_new &= ~_is_same_mode(density, endpoints, position, log_prob)
        is_new &= is_known | (tf.range(is_new.shape[0]) != best_run)

        min_log_prob = tf.reduce_min(modes.log_probs)
        row = tf.argmax(tf.cast(modes.log_probs == min_log_prob, tf.int32), output_type=tf.int32)
        is_replaced = (
            ~is_known & (log_prob > min_log_prob) & (tf.range(modes.log_probs.shape[0]) == row)
        )
        rows = select_rows(is_replaced, (position[None], log_prob[None], variance[None]), modes[:3])
        max_dropped = tf.maximum(modes.max_dropped_log_prob, tf.minimum(log_prob, min_log_prob))
        max_dropped = tf.where(is_known, modes.max_dropped_log_prob, max_dropped)
        return index + 1, ModeCandidates._make([*rows, max_dropped]), is_new

    return tf.while_loop(
        lambda _, __, is_new: tf.reduce_any(is_new), process_mode, (0, modes, is_new)
    )[1]


def _is_same_mode(
    density: Density, endpoints: Point, mode_position: tf.Tensor, mode_log_prob: tf.Tensor
) -> tf.Tensor:
    """Tests at one interior point whether the log density is concave from each endpoint to a mode.

    That point is not the midpoint, where a lattice of modes would have a third mode.
    """
    fraction, chords = 0.382, mode_position - endpoints.position
    interior = density(endpoints.position + fraction * chords)
    value, slope = interior.log_prob + _CONCAVITY_TOLERANCE, dot(interior.gradient, chords)
    value += 1e-6 * tf.abs(mode_log_prob)  # For the target's rounding error.
    is_above_chord = value >= endpoints.log_prob + fraction * (mode_log_prob - endpoints.log_prob)
    is_below_tangent = (value + (1 - fraction) * slope >= mode_log_prob) & (
        value - fraction * slope >= endpoints.log_prob
    )
    return is_above_chord & is_below_tangent
