"""The exact kernel's three moves.

Algorithm 1's state is a pair (x, j) with density pi(x) r_j(x), where r is Eq. 9. Its marginal in x
is pi for any mixture, so a poor fit reduces efficiency but does not bias the draws.
"""

from typing import NamedTuple

import tensorflow as tf

from bayesgan_tf.mcmc.batch_ops import dot, matvec, select_rows
from bayesgan_tf.mcmc.components import Components
from bayesgan_tf.mcmc.density import Density, Point
from bayesgan_tf.mcmc.metropolis import draw_acceptance
from bayesgan_tf.mcmc.seeds import derive_seeds

# The fraction of cross-mode proposals that ignore the weights, so that an underestimated weight can
# be corrected.
_UNIFORM_FRACTION = 0.05
_DIVERGENCE_THRESHOLD = 1000.0


class WhitenedPoint(NamedTuple):
    """A point, with its whitened coordinates and log responsibilities in every region."""

    point: Point
    whitened: tf.Tensor
    log_responsibilities: tf.Tensor


class Trajectory(NamedTuple):
    """The statistics of a Hamiltonian move that the tuning uses, for each chain.

    Attributes:
        log_accept_ratio: The move's log Metropolis-Hastings ratio.
        energy_error: The integrator's contribution to `log_accept_ratio`, negated.
        start, end: The trajectory's endpoints, in its initial region's whitened coordinates.
        velocity: The final velocity in those coordinates, times the trajectory's duration.
    """

    log_accept_ratio: tf.Tensor
    energy_error: tf.Tensor
    start: tf.Tensor
    end: tf.Tensor
    velocity: tf.Tensor

    @property
    def is_divergent(self) -> tf.Tensor:
        return ~(self.energy_error < _DIVERGENCE_THRESHOLD)


class Moves:
    """The moves under one fixed mixture. Each leaves the target invariant."""

    def __init__(
        self, density: Density, components: Components, degrees_of_freedom: float | None
    ) -> None:
        self.density, self.components = density, components
        self.degrees_of_freedom = degrees_of_freedom

    def whiten_point(self, point: Point) -> WhitenedPoint:
        whitened = self.components.whiten_points(point.position)
        log_responsibilities = self.components.compute_log_responsibilities(
            whitened, self.degrees_of_freedom
        )
        return WhitenedPoint(point, whitened, log_responsibilities)

    def draw_region(self, current: WhitenedPoint, seed: tf.Tensor) -> tf.Tensor:
        """Draws j from r(. | x)."""
        return _draw_categorical(tf.exp(current.log_responsibilities), seed)

    def apply_cross_mode_move(
        self, current: WhitenedPoint, region: tf.Tensor, seed: tf.Tensor
    ) -> tuple[WhitenedPoint, tf.Tensor]:
        """Algorithm 1, lines 14-21: proposes a region k and x's image y in it, and tests them.

        The map y = mean_k + L_k inverse(L_j) (x - mean_j) is its own inverse once j and k swap.
        """
        proposal_seed, accept_seed = derive_seeds(seed, 2)
        components = self.components
        active_mask = tf.sign(components.weights)
        uniform_probs = _UNIFORM_FRACTION * active_mask / tf.reduce_sum(active_mask)
        probs = (1 - _UNIFORM_FRACTION) * components.weights + uniform_probs
        # Row j has the unnormalized probabilities of the proposals from region j.
        proposal_weights = probs * (1 - tf.eye(probs.shape[0], dtype=probs.dtype))
        proposed_region = _draw_categorical(tf.gather(proposal_weights, region), proposal_seed)
        offset = matvec(
            tf.gather(components.factors, proposed_region), _gather_region(current.whitened, region)
        )
        proposed_position = tf.gather(components.means, proposed_region) + offset
        proposed = self.whiten_point(self.density(proposed_position))

        # q(k | j) = probs[k] / row_sums[j], so log q(k | j) - log q(j | k) is the difference of
        # these terms at k and j.
        log_proposal_terms = tf.math.log(probs) + tf.math.log(tf.reduce_sum(proposal_weights, -1))

        def compute_log_weight(state: WhitenedPoint, index: tf.Tensor) -> tf.Tensor:
            log_joint = state.point.log_prob + self.get_log_responsibility(state, index)
            return log_joint + self.get_log_jacobian(index) - tf.gather(log_proposal_terms, index)

        proposed_log_weight = compute_log_weight(proposed, proposed_region)
        log_ratio = proposed_log_weight - compute_log_weight(current, region)
        is_accepted = draw_acceptance(log_ratio, accept_seed) & (tf.reduce_sum(active_mask) > 1)
        return select_rows(is_accepted, (proposed, proposed_region), (current, region))

    def apply_hamiltonian_move(
        self,
        current: WhitenedPoint,
        region: tf.Tensor,
        factors: tf.Tensor,
        step_size: tf.Tensor,
        num_leapfrog_steps: tf.Tensor,
        is_fold: tf.Tensor,
        seed: tf.Tensor,
    ) -> tuple[WhitenedPoint, Trajectory]:
        """Runs HMC, with `factors` as the square root of each chain's inverse mass matrix.

        The local move uses region j's factor and keeps j, so its ratio has r_j(y) / r_j(x). The
        fold move uses the pooled factor, which does not depend on j, so it moves x under pi alone.
        """
        velocity_seed, accept_seed = derive_seeds(seed, 2)
        start, dtype = current.point, step_size.dtype
        start_velocity = tf.random.stateless_normal(
            start.position.shape, velocity_seed, dtype=dtype
        )
        step_size = step_size[:, None]

        def compute_impulse(point: Point) -> tf.Tensor:
            return step_size * matvec(factors, point.gradient, transpose=True)

        def take_leapfrog_step(index: tf.Tensor, point: Point, velocity: tf.Tensor) -> tuple:
            point = self.density(point.position + step_size * matvec(factors, velocity))
            fraction = tf.cast(tf.where(index == num_leapfrog_steps - 1, 0.5, 1.0), dtype)
            return index + 1, point, velocity + fraction * compute_impulse(point)

        _, end, velocity = tf.while_loop(
            lambda index, *_: index < num_leapfrog_steps,
            take_leapfrog_step,
            (0, start, start_velocity + compute_impulse(start) / 2),
        )
        proposed = self.whiten_point(end)
        kinetic_energy_change = (dot(velocity, velocity) - dot(start_velocity, start_velocity)) / 2
        energy_error = start.log_prob - end.log_prob + kinetic_energy_change
        proposed_log_responsibility = self.get_log_responsibility(proposed, region)
        region_term = proposed_log_responsibility - self.get_log_responsibility(current, region)
        log_ratio = tf.where(is_fold, tf.zeros_like(region_term), region_term) - energy_error
        log_ratio = tf.where(~tf.math.is_nan(log_ratio), log_ratio, float("-inf"))
        duration = step_size * tf.cast(num_leapfrog_steps, dtype)
        trajectory = Trajectory(
            log_accept_ratio=log_ratio,
            energy_error=energy_error,
            start=_gather_region(current.whitened, region),
            end=_gather_region(proposed.whitened, region),
            velocity=duration * velocity,
        )
        return select_rows(draw_acceptance(log_ratio, accept_seed), proposed, current), trajectory

    def get_log_responsibility(self, state: WhitenedPoint, region: tf.Tensor) -> tf.Tensor:
        """Returns log r_j(x)."""
        return _gather_region(state.log_responsibilities, region)

    def get_log_jacobian(self, region: tf.Tensor) -> tf.Tensor:
        """Returns log |L_j|, for the map from whitened coordinates to state coordinates."""
        return tf.gather(self.components.log_determinants, region)


def _gather_region(values: tf.Tensor, region: tf.Tensor) -> tf.Tensor:
    """Returns `values[chain, region[chain]]` for each chain."""
    return tf.gather(values, region, batch_dims=1)


def _draw_categorical(weights: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Draws a column for each row by inverting the CDF, at one random number for each row."""
    cumulative = tf.cumsum(weights, axis=-1)
    uniform_draws = tf.random.stateless_uniform([weights.shape[0], 1], seed, dtype=weights.dtype)
    is_below = cumulative < (1 - uniform_draws) * cumulative[:, -1:]
    return tf.reduce_sum(tf.cast(is_below, tf.int32), axis=-1)
