"""The interface between a kernel and its target log density."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from bayesgan_tf.mcmc.structures import State, call_with_state, convert_state

type Target = Callable[..., Any]


class Estimate(NamedTuple):
    """The target's estimate from one minibatch. A target may return this instead of a tensor.

    Attributes:
        log_prob: An unbiased estimate of the log density, one value for each chain.
        aux: Any tensors to return in the kernel's results, such as losses.
        grads: The gradient of `log_prob`, shaped like the state. Set it when one backward pass
            is shared by several kernels; otherwise the kernel differentiates.
        log_mass: For `SGFHMCKernel`, the score by which the cross-mode move compares the regions.
            By default the kernel estimates each region's probability.
    """

    log_prob: tf.Tensor
    aux: Any = ()
    grads: State | None = None
    log_mass: tf.Tensor | None = None


def create_estimate(output: Any) -> Estimate:
    """Converts a target's output: a tensor, a `(log_prob, aux)` pair or an `Estimate`."""
    return Estimate(*output) if isinstance(output, tuple) else Estimate(output)


def evaluate_target(target: Target, state: State, seed: tf.Tensor | None) -> Estimate:
    """Calls `target`, with `seed` if it takes one, and returns an estimate with its gradient."""
    state = convert_state(state)
    parts = tf.nest.flatten(state)
    takes_seed = seed is not None and "seed" in inspect.signature(target).parameters
    keywords = {"seed": seed} if takes_seed else {}
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(parts)
        output = call_with_state(target, state, **keywords)
    estimate = create_estimate(output)
    if estimate.grads is not None:
        return estimate
    grads = tape.gradient(estimate.log_prob, parts)
    missing_indices = [index for index, grad in enumerate(grads) if grad is None]
    if missing_indices:
        raise ValueError(
            f"The target has no gradient with respect to the state's parts {missing_indices}."
        )
    return estimate._replace(grads=tf.nest.pack_sequence_as(state, grads))
