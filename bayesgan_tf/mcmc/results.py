"""The minibatch kernels' results. Loading a model needs these, so this module avoids TFP."""

from typing import Any, NamedTuple

import tensorflow as tf

from bayesgan_tf.mcmc.mixture import Mixture
from bayesgan_tf.mcmc.preconditioners import Preconditioner
from bayesgan_tf.mcmc.schedules import Schedule, evaluate_schedule
from bayesgan_tf.mcmc.state import StateLayout


# `.keras` files store the leaves of these tuples by index, so the field order must not change.
class SGHMCResults(NamedTuple):
    """The state that `SGHMCKernel` carries between steps, followed by its diagnostics.

    Attributes:
        step: The number of steps taken.
        momentum: Algorithm 1's v, `[*chains, size]`, over the flattened state.
        preconditioner_state: The preconditioner's state, or `()` without preconditioning.
        target_log_prob: The target's estimate at the state before the step.
        step_size: The value that the step used.
        temperature: The value that the step used.
        aux: The target's auxiliary output.
    """

    step: tf.Tensor
    momentum: tf.Tensor
    preconditioner_state: Any
    target_log_prob: tf.Tensor
    step_size: tf.Tensor
    temperature: tf.Tensor
    aux: Any


class SGFHMCResults(NamedTuple):
    """The state that `SGFHMCKernel` carries between steps, followed by its diagnostics.

    Attributes:
        inner_results: The results of the chains' SGHMC, with the step, temperature and `aux`.
        mixture: The regions' weights, means and covariances, over the flattened state.
        region: Algorithm 1's j. The step's draw from the whole target is `state[region]`.
        num_proposed: The number of cross-mode moves proposed so far.
        num_accepted: The number of cross-mode moves accepted so far.
        parents: For each region, the index of the region that its chain came from in this step.
            It is the region's own index unless the step re-seeded it.
    """

    inner_results: SGHMCResults
    mixture: Mixture
    region: tf.Tensor
    num_proposed: tf.Tensor
    num_accepted: tf.Tensor
    parents: tf.Tensor


def create_sghmc_results(
    layout: StateLayout,
    preconditioner: Preconditioner | None,
    step_size: Schedule,
    temperature: Schedule,
    target_log_prob: tf.Tensor | None = None,
    aux: Any = (),
) -> SGHMCResults:
    """Returns the results before the first step. `target_log_prob` defaults to zeros."""
    step = tf.constant(0, tf.int64)
    return SGHMCResults(
        step=step,
        momentum=layout.create_zeros([layout.size]),
        preconditioner_state=() if preconditioner is None else preconditioner.create_state(layout),
        target_log_prob=layout.create_zeros([]) if target_log_prob is None else target_log_prob,
        step_size=evaluate_schedule(step_size, step, layout.dtype),
        temperature=evaluate_schedule(temperature, step, layout.dtype),
        aux=aux,
    )


def create_sgfhmc_results(
    position: tf.Tensor,
    layout: StateLayout,
    preconditioner: Preconditioner | None,
    step_size: Schedule,
    temperature: Schedule,
    max_full_size: int,
    target_log_prob: tf.Tensor | None = None,
    aux: Any = (),
) -> SGFHMCResults:
    """Returns the results before the first step, with a region at each row of `position`.

    `position` is `[regions, size]`, and `layout` describes its parts for the preconditioner. The
    covariances are diagonal if `size` exceeds `max_full_size`.
    """
    expected_shape = layout.chain_shape.concatenate([layout.size])
    if not expected_shape.is_compatible_with(position.shape):
        raise ValueError(f"position has shape {position.shape}, but layout has {expected_shape}.")
    region_count, size = position.shape
    zero = tf.constant(0, tf.int64)
    return SGFHMCResults(
        inner_results=create_sghmc_results(
            layout, preconditioner, step_size, temperature, target_log_prob, aux
        ),
        mixture=Mixture.from_means(position, diagonal=size > max_full_size),
        region=zero,
        num_proposed=zero,
        num_accepted=zero,
        parents=tf.range(region_count, dtype=tf.int64),
    )
