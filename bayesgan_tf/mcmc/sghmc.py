"""Stochastic gradient Hamiltonian Monte Carlo (Chen, Fox and Guestrin, 2014)."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp

from bayesgan_tf.mcmc.kronecker import KroneckerPreconditioner
from bayesgan_tf.mcmc.noise import convert_bits_to_normal, draw_random_bits
from bayesgan_tf.mcmc.preconditioners import DiagonalPreconditioner, Nest, Preconditioner
from bayesgan_tf.mcmc.results import SGHMCResults, create_sghmc_results
from bayesgan_tf.mcmc.schedules import Schedule, evaluate_schedule
from bayesgan_tf.mcmc.state import StateLayout
from bayesgan_tf.mcmc.structures import State
from bayesgan_tf.mcmc.targets import Estimate, Target, evaluate_target


class SGHMCKernel(tfp.mcmc.TransitionKernel):
    """Samples a target that is known only through minibatches.

    There is no Metropolis test, so the draws are exact only as the step size shrinks. Minibatch
    noise of variance V adds about `step_size * V / (2 * friction)` to the temperature, with the
    square root of V instead under diagonal preconditioning.

    Example:
        >>> data = tf.random.stateless_normal([1000], seed=[0, 0], mean=3.0)
        >>> def target(mean, seed):
        ...     rows = tf.random.stateless_uniform([100], seed, 0, 1000, tf.int32)
        ...     return -1000 * tf.reduce_mean((tf.gather(data, rows) - mean) ** 2 / 2)
        >>> kernel = SGHMCKernel(target, step_size=1e-5)
        >>> draws = tf.function(tfp.mcmc.sample_chain)(
        ...     500, 0.0, kernel=kernel, num_burnin_steps=500, trace_fn=None, seed=[1, 2])
        >>> round(float(tf.reduce_mean(draws)))
        3

    Args:
        target_log_prob_fn: Maps the state's parts to an estimate of the log density, one value for
            each chain. If it has a `seed` argument, it gets a new stateless seed at each step, to
            choose its minibatch. It may return `(log_prob, aux)` or an `Estimate`.
        step_size: Algorithm 1's eta: a number, or a function of the step such as `Anneal`.
        friction: Algorithm 1's theta, the fraction of the momentum that is lost at each step.
        temperature: The chain samples the target to the power 1 / temperature, so 0 optimizes.
            A number or a function of the step.
        prior_variance: If given, the target is multiplied by a centered Gaussian prior.
        precondition: Shorthand for `preconditioner=DiagonalPreconditioner(preconditioner_memory)`.
        preconditioner_memory: That preconditioner's averaging window, in steps.
        preconditioner: Scales the gradient and the noise. It overrides `precondition`.
    """

    def __init__(
        self,
        target_log_prob_fn: Target,
        step_size: Schedule,
        friction: float = 0.1,
        temperature: Schedule = 1.0,
        prior_variance: float | None = None,
        precondition: bool = False,
        preconditioner_memory: int = 1000,
        preconditioner: Preconditioner | None = None,
    ) -> None:
        if not 0 < friction <= 1:
            raise ValueError(f"friction must be in (0, 1], not {friction}.")
        if preconditioner_memory < 1:
            raise ValueError(
                f"preconditioner_memory must be at least 1, not {preconditioner_memory}."
            )
        if prior_variance is not None and prior_variance <= 0:
            raise ValueError(f"prior_variance must be positive, not {prior_variance}.")
        for name, value in {"step_size": step_size, "temperature": temperature}.items():
            if not (callable(value) or tf.is_tensor(value) or value >= 0):
                raise ValueError(f"{name} must not be negative, but is {value}.")
        self.target_log_prob_fn = target_log_prob_fn
        self.step_size = step_size
        self.friction = friction
        self.temperature = temperature
        self.prior_precision = 0.0 if prior_variance is None else 1 / prior_variance
        self.parameters = {
            "target_log_prob_fn": target_log_prob_fn,
            "step_size": step_size,
            "friction": friction,
            "temperature": temperature,
            "prior_variance": prior_variance,
            "precondition": precondition,
            "preconditioner_memory": preconditioner_memory,
            "preconditioner": preconditioner,
        }
        if preconditioner is None and precondition:
            preconditioner = DiagonalPreconditioner(preconditioner_memory)
        self.preconditioner = preconditioner

    @property
    def is_calibrated(self) -> bool:
        """True, as for a kernel that needs no Metropolis wrapper; the step size still biases it."""
        return True

    def bootstrap_results(self, init_state: State) -> SGHMCResults:
        estimate = evaluate_target(self.target_log_prob_fn, init_state, tf.zeros([2], tf.int32))
        return create_sghmc_results(
            StateLayout(init_state, estimate.log_prob.shape),
            self.preconditioner,
            self.step_size,
            self.temperature,
            estimate.log_prob,
            estimate.aux,
        )

    def one_step(
        self, current_state: State, previous_kernel_results: SGHMCResults, seed: Any = None
    ) -> tuple[State, SGHMCResults]:
        target_seed, noise_seed = tfp.random.split_seed(seed, salt="SGHMCKernel")
        estimate = evaluate_target(self.target_log_prob_fn, current_state, target_seed)
        layout = StateLayout(current_state, estimate.log_prob.shape)
        position, results = self.update_position(
            layout.flatten_state(current_state),
            layout.flatten_parts(estimate.grads),
            estimate,
            previous_kernel_results,
            noise_seed,
        )
        return layout.unflatten_state(position), results

    def update_position(
        self,
        position: tf.Tensor,
        gradient: tf.Tensor,
        estimate: Estimate,
        results: SGHMCResults,
        seed: tf.Tensor,
    ) -> tuple[tf.Tensor, SGHMCResults]:
        """Takes one step from a flat `position`, given the target's flat `gradient` there."""
        step_size = evaluate_schedule(self.step_size, results.step, position.dtype)
        temperature = evaluate_schedule(self.temperature, results.step, position.dtype)
        is_noiseless = isinstance(self.temperature, int | float) and self.temperature == 0
        if self.preconditioner is None or type(self.preconditioner) is DiagonalPreconditioner:
            apply_update = _compile_update(self.preconditioner)
        else:
            # Another preconditioner may be unhashable, or use operations that XLA lacks, so it
            # runs in the caller's execution mode. XLA does not speed up the Kronecker one.
            apply_update = functools.partial(_apply_hamiltonian_update, self.preconditioner)
        position, momentum, preconditioner_state = apply_update(
            position,
            results.momentum,
            results.preconditioner_state,
            gradient,
            None if is_noiseless else draw_random_bits(position, seed),
            results.step,
            step_size,
            temperature,
            self.friction,
            self.prior_precision,
        )
        return position, SGHMCResults(
            step=results.step + 1,
            momentum=momentum,
            preconditioner_state=preconditioner_state,
            target_log_prob=estimate.log_prob,
            step_size=step_size,
            temperature=temperature,
            aux=estimate.aux,
        )


def _apply_hamiltonian_update(
    preconditioner: Preconditioner | None,
    position: tf.Tensor,
    momentum: tf.Tensor,
    preconditioner_state: Nest,
    gradient: tf.Tensor,
    noise_bits: tf.Tensor | None,
    step: tf.Tensor,
    step_size: tf.Tensor,
    temperature: tf.Tensor,
    friction: float,
    prior_precision: float,
) -> tuple[tf.Tensor, tf.Tensor, Nest]:
    """Algorithm 1, lines 25-27, with a temperature and a preconditioner."""
    gradient -= prior_precision * position
    noise = None if noise_bits is None else convert_bits_to_normal(noise_bits, position.dtype)
    if preconditioner is not None:
        preconditioner_state = preconditioner.update_state(preconditioner_state, gradient, step)
        if type(preconditioner) is DiagonalPreconditioner:
            # A diagonal P is a step size for each coordinate, which scales both terms. Saved runs
            # resume exactly only with this order of the multiplications.
            step_size = preconditioner.scale_gradient(preconditioner_state, step_size)
        elif type(preconditioner) is KroneckerPreconditioner:
            # Scaling the sum of both terms saves one of three rotations.
            if noise is not None:
                noise *= tf.sqrt(2 * friction * step_size * temperature)
            increment = preconditioner.scale_sum(preconditioner_state, gradient, step_size, noise)
            momentum = (1 - friction) * momentum + increment
            return position + momentum, momentum, preconditioner_state
        else:
            gradient = preconditioner.scale_gradient(preconditioner_state, gradient)
            if noise is not None:
                noise = preconditioner.scale_noise(preconditioner_state, noise)
    momentum = (1 - friction) * momentum + step_size * gradient
    if noise is not None:
        momentum += tf.sqrt(2 * friction * step_size * temperature) * noise
    return position + momentum, momentum, preconditioner_state


@functools.cache
def _compile_update(preconditioner: DiagonalPreconditioner | None) -> Callable[..., Any]:
    """Fuses the element-wise update with XLA. Kernels with equal preconditioners share it."""
    update = functools.partial(_apply_hamiltonian_update, preconditioner)
    return tf.function(update, jit_compile=True, autograph=False)
