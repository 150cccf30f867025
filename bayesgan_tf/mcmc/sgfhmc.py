"""Folded HMC for minibatch targets: Algorithm 1 with one chain in each region."""

from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp

from bayesgan_tf.mcmc.metropolis import draw_acceptance
from bayesgan_tf.mcmc.mixture import Mixture
from bayesgan_tf.mcmc.preconditioners import Preconditioner
from bayesgan_tf.mcmc.results import SGFHMCResults, create_sgfhmc_results
from bayesgan_tf.mcmc.schedules import Schedule
from bayesgan_tf.mcmc.sghmc import SGHMCKernel
from bayesgan_tf.mcmc.state import StateLayout
from bayesgan_tf.mcmc.structures import State
from bayesgan_tf.mcmc.targets import Estimate, Target, evaluate_target

# The moments' averaging window is at most this fraction of the steps taken, so that the initial
# transient decays.
_MAX_WINDOW_FRACTION = 0.2


class SGFHMCKernel(tfp.mcmc.TransitionKernel):
    """Samples a multi-modal target that is known only through minibatches.

    The state's first axis has one chain for each region. The local move is an SGHMC step of every
    chain. The cross-mode move proposes another region's chain, and the mixture's weights are the
    running average of that move's stationary distribution.

    The weights are a heuristic. They approach the regions' probabilities if the modes are nearly
    Gaussian and the minibatch noise in the log density is below 1; more noise makes them more
    uniform. Only modes that a chain reaches are counted.

    Example:
        >>> tfd = tfp.distributions
        >>> target = tfd.MixtureSameFamily(
        ...     tfd.Categorical(probs=[0.8, 0.2]), tfd.Normal([-9.0, 9.0], 1.0))
        >>> kernel = SGFHMCKernel(target.log_prob, step_size=0.1)
        >>> _, weights = tf.function(tfp.mcmc.sample_chain)(
        ...     1, tf.constant([-5.0, 5.0]), kernel=kernel, num_burnin_steps=3000, seed=[1, 2],
        ...     trace_fn=lambda _, results: results.mixture.weights)
        >>> weights.numpy().round(1)
        array([[0.8, 0.2]], dtype=float32)

    Args:
        target_log_prob_fn: As for `SGHMCKernel`, returning shape `[regions]`.
        step_size: As for `SGHMCKernel`.
        cross_mode_prob: The probability that a step proposes a cross-mode move. At 0 the weights
            stay equal, and the chains are independent SGHMC chains.
        num_warmup_steps: The number of steps before the first cross-mode move.
        memory: The averaging window of the regions' means and covariances (Eq. 10), in steps.
        weight_memory: The averaging window of the weights, in cross-mode moves.
        min_share: A region is re-seeded when its weight falls below `min_share / regions`.
        max_full_size: States with more coordinates than this get diagonal covariances.
        preconditioner: As for `SGHMCKernel`.
        **local_settings: The other arguments of `SGHMCKernel`, such as `friction`.
    """

    def __init__(
        self,
        target_log_prob_fn: Target,
        step_size: Schedule,
        cross_mode_prob: float = 0.3,
        num_warmup_steps: int = 200,
        memory: int = 1000,
        weight_memory: int = 150,
        min_share: float = 0.02,
        max_full_size: int = 32,
        preconditioner: Preconditioner | None = None,
        **local_settings: Any,
    ) -> None:
        for name, value in {"cross_mode_prob": cross_mode_prob, "min_share": min_share}.items():
            if not 0 <= value <= 1:
                raise ValueError(f"{name} must be in [0, 1], not {value}.")
        if min(memory, weight_memory) < 1:
            raise ValueError(
                f"memory and weight_memory must be at least 1, not {memory} and {weight_memory}."
            )
        self.local_kernel = SGHMCKernel(
            target_log_prob_fn, step_size, preconditioner=preconditioner, **local_settings
        )
        self.cross_mode_prob = cross_mode_prob
        self.num_warmup_steps = num_warmup_steps
        self.memory = memory
        self.weight_memory = weight_memory
        self.min_share = min_share
        self.max_full_size = max_full_size
        self.parameters = self.local_kernel.parameters | {
            "cross_mode_prob": cross_mode_prob,
            "num_warmup_steps": num_warmup_steps,
            "memory": memory,
            "weight_memory": weight_memory,
            "min_share": min_share,
            "max_full_size": max_full_size,
        }

    @property
    def is_calibrated(self) -> bool:
        return self.local_kernel.is_calibrated

    def bootstrap_results(self, init_state: State) -> SGFHMCResults:
        local = self.local_kernel
        estimate = evaluate_target(local.target_log_prob_fn, init_state, tf.zeros([2], tf.int32))
        layout = StateLayout(init_state, estimate.log_prob.shape)
        if layout.chain_shape.rank != 1:
            raise ValueError(
                "SGFHMCKernel needs one chain for each region along the state's first axis, but "
                f"the target returned shape {estimate.log_prob.shape}."
            )
        return create_sgfhmc_results(
            layout.flatten_state(init_state),
            layout,
            local.preconditioner,
            local.step_size,
            local.temperature,
            self.max_full_size,
            estimate.log_prob,
            estimate.aux,
        )

    def one_step(
        self, current_state: State, previous_kernel_results: SGFHMCResults, seed: Any = None
    ) -> tuple[State, SGFHMCResults]:
        target_seed, cross_seed, noise_seed = tfp.random.split_seed(seed, 3, salt="SGFHMCKernel")
        results = previous_kernel_results
        estimate = evaluate_target(self.local_kernel.target_log_prob_fn, current_state, target_seed)
        layout = StateLayout(current_state, estimate.log_prob.shape)
        position = layout.flatten_state(current_state)
        has_cross_mode_move = self.cross_mode_prob > 0 and position.shape[0] > 1

        if has_cross_mode_move:
            log_mass = self._compute_log_mass(position, estimate, results)
            results = self._apply_cross_mode_move(log_mass, results, cross_seed)
        gradient = layout.flatten_parts(estimate.grads)
        position, inner_results = self.local_kernel.update_position(
            position, gradient, estimate, results.inner_results, noise_seed
        )
        step_count = tf.cast(inner_results.step, position.dtype)
        memory = tf.minimum(1 + _MAX_WINDOW_FRACTION * step_count, self.memory)
        mixture = _update_mixture(results.mixture, position, memory)
        results = results._replace(inner_results=inner_results, mixture=mixture)
        if has_cross_mode_move:
            position, results = self._reseed_region(position, results)
        return layout.unflatten_state(position), results

    def _compute_log_mass(
        self, position: tf.Tensor, estimate: Estimate, results: SGFHMCResults
    ) -> tf.Tensor:
        """Scores each region, by default with pi(x) r_j(x) / N_j(x) at its chain's position x.

        For a Gaussian mode that is the region's probability at any x. Eq. 9's r_j divides a mode's
        mass among the chains in it.
        """
        if estimate.log_mass is not None:
            return estimate.log_mass
        log_prior = (
            -0.5 * self.local_kernel.prior_precision * tf.reduce_sum(tf.square(position), axis=-1)
        )
        temperature = tf.maximum(results.inner_results.temperature, 1e-6)
        component_log_probs = results.mixture.compute_component_log_probs(position)
        log_normalizer = tf.reduce_logsumexp(component_log_probs, axis=-1)
        return (estimate.log_prob + log_prior) / temperature - log_normalizer

    def _apply_cross_mode_move(
        self, log_mass: tf.Tensor, results: SGFHMCResults, seed: tf.Tensor
    ) -> SGFHMCResults:
        """Algorithm 1, lines 4-5 and 14-21, and the update of the weights."""
        selection_seed, proposal_seed, accept_seed = tfp.random.split_seed(seed, 3)
        weights = results.mixture.weights
        region_count = weights.shape[0]
        # The stationary distribution's average equals the visit frequencies, without their noise.
        stationary_probs = tf.nn.softmax(log_mass)
        is_proposed = (
            (tf.random.stateless_uniform([], selection_seed) < self.cross_mode_prob)
            & (results.inner_results.step >= self.num_warmup_steps)
            & tf.reduce_all(tf.math.is_finite(stationary_probs))
        )
        offset = tf.random.stateless_uniform([], proposal_seed, 1, region_count, tf.int64)
        proposed_region = (results.region + offset) % region_count
        log_ratio = tf.gather(log_mass, proposed_region) - tf.gather(log_mass, results.region)
        is_accepted = is_proposed & draw_acceptance(log_ratio, accept_seed)
        updated_weights = weights + (stationary_probs - weights) / self.weight_memory
        weights = tf.where(is_proposed, updated_weights, weights)
        return results._replace(
            mixture=results.mixture._replace(weights=weights / tf.reduce_sum(weights)),
            region=tf.where(is_accepted, proposed_region, results.region),
            num_proposed=results.num_proposed + tf.cast(is_proposed, tf.int64),
            num_accepted=results.num_accepted + tf.cast(is_accepted, tf.int64),
        )

    def _reseed_region(
        self, position: tf.Tensor, results: SGFHMCResults
    ) -> tuple[tf.Tensor, SGFHMCResults]:
        """Replaces the region of lowest weight, if that is below `min_share / regions`.

        It becomes a copy of the region of highest weight, and the two split their weight evenly.
        """
        weights, inner = results.mixture.weights, results.inner_results
        regions = tf.range(weights.shape[0], dtype=tf.int64)
        min_region, max_region = tf.argmin(weights), tf.argmax(weights)

        def copy_region() -> tuple[tf.Tensor, SGFHMCResults]:
            parents = tf.where(tf.equal(regions, min_region), max_region, regions)
            new_position, momentum, preconditioner_state, mixture = tf.nest.map_structure(
                lambda rows: tf.gather(rows, parents),
                (position, inner.momentum, inner.preconditioner_state, results.mixture),
            )
            mean_weight = (tf.reduce_min(weights) + tf.reduce_max(weights)) / 2
            new_weights = tf.where(parents == max_region, mean_weight, weights)
            return new_position, results._replace(
                inner_results=inner._replace(
                    momentum=momentum, preconditioner_state=preconditioner_state
                ),
                mixture=mixture._replace(weights=new_weights),
                parents=parents,
            )

        needs_reseeding = tf.reduce_min(weights) * weights.shape[0] < self.min_share
        return tf.cond(
            needs_reseeding, copy_region, lambda: (position, results._replace(parents=regions))
        )


@tf.function(jit_compile=True, autograph=False)
def _update_mixture(mixture: Mixture, position: tf.Tensor, memory: tf.Tensor) -> Mixture:
    """Algorithm 1, line 23. Each region has responsibility 1 for its own chain."""
    return mixture.update_moments(position[None], tf.ones_like(mixture.counts)[None], memory)
