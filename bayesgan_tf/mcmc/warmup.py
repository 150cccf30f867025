"""Fits the initial mixture to the mode candidates, and assigns the chains to its regions."""

import tensorflow as tf

from bayesgan_tf.mcmc import fitting
from bayesgan_tf.mcmc.batch_ops import matvec, select_rows
from bayesgan_tf.mcmc.components import Components
from bayesgan_tf.mcmc.density import Density, Point
from bayesgan_tf.mcmc.search import ModeCandidates, get_log_prob_margin
from bayesgan_tf.mcmc.seeds import derive_seed

_FIT_ITERATIONS = 5


def fit_initial_mixture(
    density: Density, modes: ModeCandidates, position: tf.Tensor, diagonal: bool, seed: tf.Tensor
) -> tuple[Components, tf.Tensor]:
    """Fits a Gaussian to each mode. Returns `(components, is_crowded)`.

    `is_crowded` is whether the search dropped a mode of non-negligible density.

    The maximum of a hierarchical model lies in the neck of a funnel, far from its mass. So a
    Gaussian is also fitted at the mean of the chains' `position`, `[chains, size]`, and is kept if
    it has more mass than any mode.
    """
    num_modes, size = modes.positions.shape
    means = tf.concat([tf.reduce_mean(position, axis=0, keepdims=True), modes.positions], axis=0)
    # An underestimated variance grows in the fit, but with an overestimate the draws miss the mode.
    scales = tf.sqrt(tf.pad(modes.variances / 10, [[1, 0]], constant_values=1))
    initial = Components.create_isotropic(means, scales, diagonal)
    fitted, log_masses = _fit_gaussians(density, initial, modes.count + 1, position.shape[0], seed)

    keeps_start = (log_masses[0] > tf.reduce_max(log_masses[1:]) + 1) | (modes.count == 0)
    dtype_min = log_masses.dtype.min
    log_masses = tf.where(keeps_start | (tf.range(num_modes + 1) > 0), log_masses, dtype_min)
    log_masses, indices = tf.math.top_k(log_masses, num_modes)
    fitted = tf.nest.map_structure(lambda field: tf.gather(field, indices), fitted)
    margin = get_log_prob_margin(size)
    has_mass = (log_masses >= log_masses[0] - margin) & (log_masses > dtype_min)
    is_active = has_mass | (tf.range(num_modes) == 0)
    fitted = fitted._replace(weights=tf.cast(is_active, position.dtype))
    threshold = tf.reduce_max(modes.log_probs) - margin
    is_crowded = ~keeps_start & (modes.max_dropped_log_prob > threshold)
    return fitting.update_weights(fitted, tf.nn.softmax(log_masses)), is_crowded


def assign_chains(density: Density, components: Components, current: Point) -> Point:
    """Moves the chains to the active regions' means, round-robin in descending weight."""
    order = tf.argsort(components.weights, direction="DESCENDING")
    active_count = tf.math.count_nonzero(components.weights, dtype=tf.int32)
    regions = tf.gather(order, tf.range(current.position.shape[0]) % active_count)
    assigned = density(tf.gather(components.means, regions))
    return select_rows(tf.math.is_finite(assigned.log_prob), assigned, current)


def _fit_gaussians(
    density: Density,
    initial: Components,
    active_count: tf.Tensor,
    chain_count: int,
    seed: tf.Tensor,
) -> tuple[Components, tf.Tensor]:
    """Repeatedly draws from each Gaussian, and refits it to the target's gradients at the draws.

    This covers every region even with one chain. Also returns each region's log mass, up to a
    constant, as the evidence lower bound of the last draws.
    """
    region_count, size = initial.means.shape
    dtype = initial.means.dtype
    draws_per_region = 32 if initial.is_diagonal else 2 * size + 16
    batch_count = -(-active_count * draws_per_region // chain_count)

    def run_iteration(iteration: tf.Tensor, components: Components, _: tf.Tensor) -> tuple:
        def add_batch(batch: tf.Tensor, moments: fitting.Moments, totals: tf.Tensor) -> tuple:
            regions = (batch * chain_count + tf.range(chain_count)) % active_count
            batch_seed = derive_seed(seed, iteration * batch_count + batch)
            noise = tf.random.stateless_normal([chain_count, size], batch_seed, dtype=dtype)
            factors = tf.gather(components.factors, regions)
            point = density(tf.gather(components.means, regions) + matvec(factors, noise))
            is_in_support = tf.math.is_finite(point.log_prob)
            weights = tf.one_hot(regions, region_count, dtype=dtype)
            weights *= tf.cast(is_in_support[:, None], dtype)
            gradients = matvec(factors, point.gradient, transpose=True)
            log_ratios = point.log_prob + tf.reduce_sum(noise**2, -1) / 2
            log_ratios = tf.where(is_in_support, log_ratios, 0)
            totals += tf.linalg.matvec(weights, log_ratios, transpose_a=True)
            moments = moments.add_points(noise[:, None], gradients[:, None], weights)
            return batch + 1, moments, totals

        empty = (0, fitting.Moments.create_empty(components), tf.zeros([region_count], dtype))
        _, moments, totals = tf.while_loop(lambda batch, *_: batch < batch_count, add_batch, empty)
        counts = moments.points.counts
        log_masses = totals / counts + components.log_determinants
        log_masses = tf.where(tf.math.is_finite(log_masses), log_masses, dtype.min)
        # The small prior count lets a variance grow by a factor of about 30 in one iteration.
        fitted = fitting.refit_components(components, moments, counts / 1000, update_means=False)
        return iteration + 1, fitted, log_masses

    initial_state = (0, initial, tf.zeros([region_count], dtype))
    return tf.while_loop(
        lambda iteration, *_: iteration < _FIT_ITERATIONS, run_iteration, initial_state
    )[1:]
