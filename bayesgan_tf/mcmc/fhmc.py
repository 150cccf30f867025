"""Folded Hamiltonian Monte Carlo for targets that can be evaluated exactly."""

from typing import Any, NamedTuple

import tensorflow as tf
import tensorflow_probability as tfp

from bayesgan_tf.mcmc.adaptation import DEFAULT_ADAPTATION_STEPS, Adaptation, AdaptationState
from bayesgan_tf.mcmc.components import Components, assign_regions
from bayesgan_tf.mcmc.density import Density, Point, create_point
from bayesgan_tf.mcmc.fitting import compute_pooled_factor
from bayesgan_tf.mcmc.mixture import Mixture
from bayesgan_tf.mcmc.moves import Moves
from bayesgan_tf.mcmc.search import find_modes
from bayesgan_tf.mcmc.seeds import derive_seeds
from bayesgan_tf.mcmc.state import StateLayout
from bayesgan_tf.mcmc.structures import State, convert_state
from bayesgan_tf.mcmc.targets import Target, evaluate_target
from bayesgan_tf.mcmc.tuning import Tuning
from bayesgan_tf.mcmc.untraced import Untraced
from bayesgan_tf.mcmc.warmup import assign_chains, fit_initial_mixture


class FHMCResults(NamedTuple):
    """The state that `FHMCKernel` carries between steps, followed by each chain's diagnostics.

    Attributes:
        step: The number of steps taken.
        step_size: The mean step size, in standard deviations of a region. If an outer kernel
            changes it, the local move uses that value from then on.
        tuned_step_size: The last `step_size` that this kernel set, or -1 once an outer kernel has.
        tuning: Each region's step size, and the trajectory length.
        is_crowded: Whether the search found more non-negligible modes than `num_modes`.
        untraced: The gradient and the `AdaptationState`, which a trace of all results omits.
        target_log_prob: The log density at the new state.
        region: The new state's region (Eq. 6).
        log_accept_ratio: The Hamiltonian move's log Metropolis-Hastings ratio.
        is_divergent: Whether a local move's integrator diverged.
        num_leapfrog_steps: The length of the step's trajectories.
    """

    step: tf.Tensor
    step_size: tf.Tensor
    tuned_step_size: tf.Tensor
    tuning: Tuning
    is_crowded: tf.Tensor
    untraced: Untraced
    target_log_prob: tf.Tensor
    region: tf.Tensor
    log_accept_ratio: tf.Tensor
    is_divergent: tf.Tensor
    num_leapfrog_steps: tf.Tensor

    @property
    def mixture(self) -> Mixture:
        """The fitted mixture, over the flattened state. Unused regions have weight 0."""
        return Mixture.from_components(self.untraced[1].components)


class FHMCKernel(tfp.mcmc.TransitionKernel):
    """Samples a target that may have several modes, each in proportion to its mass.

    The first step searches for the modes, fits a mixture to them, and moves the chains there. Each
    step then proposes a cross-mode move, and makes a Hamiltonian move. Discard the warm-up:
    give `sample_chain` at least `num_adaptation_steps` steps of burn-in.

    Example:
        >>> tfd = tfp.distributions
        >>> target = tfd.MixtureSameFamily(
        ...     tfd.Categorical(probs=[0.8, 0.2]), tfd.Normal([-20.0, 20.0], [1.0, 0.5]))
        >>> draws = tf.function(tfp.mcmc.sample_chain, jit_compile=True)(
        ...     1000, tf.fill([16], -20.0), kernel=FHMCKernel(target.log_prob),
        ...     num_burnin_steps=1000, trace_fn=None, seed=[1, 2])
        >>> round(float(tf.reduce_mean(tf.cast(draws > 0, tf.float32))), 1)
        0.2

    Args:
        target_log_prob_fn: Maps the state's parts to the log density, one value for each chain.
        num_modes: The maximum number of regions; unused ones cost only time. By default 32 for
            states of up to 4 coordinates, 16 for up to 8, and otherwise 8.
        num_adaptation_steps: The length of the warm-up, after which the kernel is fixed. With
            None the adaptation diminishes but never stops, as in the paper.
        initial_modes: Points in modes that the search may miss. It has the state's structure, with
            one leading axis that indexes the points instead of the chain axes.
        num_searches: The number of random starts of the search, in at most 256 batches of one
            start for each chain. By default 1,536, or 256 for states of more than 32 coordinates.
            It is multiplied by 4 once two modes are found.
        degrees_of_freedom: Makes the components Student-t, or Gaussian if None.
        cross_mode_prob: The probability that a step proposes a cross-mode move.
        fold_prob: The probability that its Hamiltonian move is a fold move and not a local one.
        step_size: The initial step size, in standard deviations of a region.
        max_full_size: States with more coordinates than this get diagonal covariances.
    """

    def __init__(
        self,
        target_log_prob_fn: Target,
        num_modes: int | None = None,
        num_adaptation_steps: int | None = DEFAULT_ADAPTATION_STEPS,
        initial_modes: State | None = None,
        num_searches: int | None = None,
        degrees_of_freedom: float | None = None,
        cross_mode_prob: float = 1.0,
        fold_prob: float = 0.1,
        step_size: float | None = None,
        max_full_size: int = 128,
    ) -> None:
        self.parameters = {name: value for name, value in locals().items() if name != "self"}
        for name in "num_modes", "degrees_of_freedom", "step_size":
            value = self.parameters[name]
            if value is not None and not tf.is_tensor(value) and value <= 0:
                raise ValueError(f"{name} must be positive, not {value}.")
        if not (0 <= cross_mode_prob <= 1 and 0 <= fold_prob <= 1):
            raise ValueError(
                "cross_mode_prob and fold_prob must be in [0, 1], not "
                f"{cross_mode_prob} and {fold_prob}."
            )
        self.target_log_prob_fn = target_log_prob_fn
        self.num_modes = num_modes
        self.adaptation = Adaptation(num_adaptation_steps, degrees_of_freedom)
        self.initial_modes = initial_modes
        self.num_searches = num_searches
        self.degrees_of_freedom = degrees_of_freedom
        self.cross_mode_prob, self.fold_prob = cross_mode_prob, fold_prob
        self.step_size = step_size
        self.max_full_size = max_full_size
        # A step is hundreds of small operations, and the search far more, so it never runs eagerly.
        self._take_graph_step = tf.function(self._take_step, autograph=False)

    @property
    def is_calibrated(self) -> bool:
        return True

    def bootstrap_results(self, init_state: State) -> FHMCResults:
        estimate = evaluate_target(self.target_log_prob_fn, init_state, seed=None)
        layout = StateLayout(init_state, estimate.log_prob.shape)
        chain_shape, size, dtype = layout.chain_shape, layout.size, layout.dtype
        if not chain_shape.is_fully_defined():
            raise ValueError(
                f"FHMCKernel needs a state of static shape, but the chain shape is {chain_shape}."
            )
        _check_initial_log_prob(estimate.log_prob)
        position = tf.reshape(layout.flatten_state(init_state), [-1, size])
        gradient = tf.reshape(layout.flatten_parts(estimate.grads), [-1, size])
        start = create_point(position, tf.reshape(estimate.log_prob, [-1]), gradient)

        num_modes = self.num_modes or (32 if size <= 4 else 16 if size <= 8 else 8)
        means = tf.broadcast_to(tf.reduce_mean(position, axis=0), [num_modes, size])
        components = Components.create_isotropic(
            means, tf.ones([num_modes], dtype), diagonal=size > self.max_full_size
        )
        step_size = size**-0.25 if self.step_size is None else self.step_size
        step_size = tf.convert_to_tensor(step_size, dtype)
        if step_size.shape.rank:
            raise ValueError(
                f"step_size must be a scalar, but has shape {step_size.shape}. The mixture scales "
                "each coordinate."
            )
        step = tf.constant(0)
        adaptation_state = AdaptationState.start_window(components, components.factors[0], step)
        return FHMCResults(
            step=step,
            step_size=step_size,
            tuned_step_size=step_size,
            tuning=Tuning.from_step_size(step_size, num_modes),
            is_crowded=tf.constant(False),
            untraced=Untraced([start.gradient, adaptation_state]),
            target_log_prob=tf.reshape(start.log_prob, chain_shape),
            region=tf.zeros(chain_shape, tf.int32),
            log_accept_ratio=tf.zeros(chain_shape, dtype),
            is_divergent=tf.zeros(chain_shape, tf.bool),
            num_leapfrog_steps=tf.constant(0),
        )

    @tf.autograph.experimental.do_not_convert  # It takes seconds. `Density` converts the target.
    def one_step(
        self, current_state: State, previous_kernel_results: FHMCResults, seed: Any = None
    ) -> tuple[State, FHMCResults]:
        take_step = self._take_graph_step if tf.executing_eagerly() else self._take_step
        seed = tfp.random.sanitize_seed(seed, salt="FHMCKernel")
        return take_step(convert_state(current_state), previous_kernel_results, seed)

    def _take_step(
        self, state: State, results: FHMCResults, seed: tf.Tensor
    ) -> tuple[State, FHMCResults]:
        """Eq. 8: selects the moves at random, applies them, and adapts during the warm-up."""
        search_seed, selection_seed, region_seed, cross_seed, length_seed, hamiltonian_seed = (
            derive_seeds(seed, 6)
        )
        chain_shape, step = results.target_log_prob.shape, results.step
        gradient, adaptation_state = results.untraced
        layout = StateLayout(state, chain_shape)
        density = Density(self.target_log_prob_fn, layout)
        position = tf.reshape(layout.flatten_state(state), gradient.shape)
        point = Point(position, tf.reshape(results.target_log_prob, [-1]), gradient)
        point, adaptation_state, is_crowded = tf.cond(
            tf.equal(step, 0) & self.adaptation.is_active(step),
            lambda: self._initialize_regions(density, point, adaptation_state, search_seed),
            lambda: (point, adaptation_state, results.is_crowded),
        )

        components = adaptation_state.components
        moves = Moves(density, components, self.degrees_of_freedom)
        current = moves.whiten_point(point)
        region = moves.draw_region(current, region_seed)
        uniform_draws = tf.random.stateless_uniform([2], selection_seed)
        current, region = tf.cond(
            (uniform_draws[0] < self.cross_mode_prob)
            & self.adaptation.allows_cross_mode_moves(step)
            & (tf.math.count_nonzero(components.weights) > 1),
            lambda: moves.apply_cross_mode_move(current, region, cross_seed),
            lambda: (current, region),
        )

        is_fold, tuning = uniform_draws[1] < self.fold_prob, results.tuning
        is_self_tuned = tf.reduce_all(tf.equal(results.step_size, results.tuned_step_size))
        metric_index = tf.where(is_fold, components.weights.shape[0], region)
        metric_factors = tf.concat([components.factors, adaptation_state.pooled_factor[None]], 0)
        factors = tf.gather(metric_factors, metric_index)
        step_sizes = tf.exp(tf.gather(tuning.log_step_sizes, metric_index))
        step_sizes = tf.where(is_self_tuned | is_fold, step_sizes, results.step_size)
        num_steps, jitter = tuning.draw_length(results.step_size, length_seed)
        current, trajectory = moves.apply_hamiltonian_move(
            current, region, factors, jitter * step_sizes, num_steps, is_fold, hamiltonian_seed
        )

        tuning, adaptation_state = tf.cond(
            self.adaptation.is_active(step),
            lambda: (
                tuning.update_settings(trajectory, metric_index, components.weights, step),
                self.adaptation.update_state(adaptation_state, current, step + 1),
            ),
            lambda: (tuning, adaptation_state),
        )
        mean_step_size = tuning.compute_mean_step_size(adaptation_state.components.weights)
        tuned_step_size = tf.where(is_self_tuned, mean_step_size, -1)
        position = tf.reshape(current.point.position, [*chain_shape, -1])
        return layout.unflatten_state(position), FHMCResults(
            step=step + 1,
            step_size=tf.where(is_self_tuned, tuned_step_size, results.step_size),
            tuned_step_size=tuned_step_size,
            tuning=tuning,
            is_crowded=is_crowded,
            untraced=Untraced([current.point.gradient, adaptation_state]),
            target_log_prob=tf.reshape(current.point.log_prob, chain_shape),
            region=tf.reshape(assign_regions(current.log_responsibilities), chain_shape),
            log_accept_ratio=tf.reshape(trajectory.log_accept_ratio, chain_shape),
            is_divergent=tf.reshape(trajectory.is_divergent & ~is_fold, chain_shape),
            num_leapfrog_steps=num_steps,
        )

    def _initialize_regions(
        self, density: Density, point: Point, adaptation_state: AdaptationState, seed: tf.Tensor
    ) -> tuple[Point, AdaptationState, tf.Tensor]:
        """Finds the modes, fits the initial mixture, and moves the chains to its regions."""
        search_seed, fit_seed = derive_seeds(seed, 2)
        num_modes = adaptation_state.components.weights.shape[0]
        modes = find_modes(
            density, point.position, num_modes, search_seed, self.initial_modes, self.num_searches
        )
        components, is_crowded = fit_initial_mixture(
            density, modes, point.position, adaptation_state.components.is_diagonal, fit_seed
        )
        adaptation_state = AdaptationState.start_window(
            components, compute_pooled_factor(components), adaptation_state.last_fit_step
        )
        return assign_chains(density, components, point), adaptation_state, is_crowded


def _check_initial_log_prob(log_prob: tf.Tensor) -> None:
    message = (
        "The target is NaN or infinite at a chain's initial state. Start every chain inside the "
        "support."
    )
    is_finite = tf.reduce_all(tf.math.is_finite(log_prob))
    static_value = tf.get_static_value(is_finite)  # AutoGraph cannot convert `:=` here.
    if static_value is None:
        tf.debugging.Assert(is_finite, [message])
    elif not static_value:
        raise ValueError(message)
