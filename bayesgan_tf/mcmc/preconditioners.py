"""The interface of the minibatch kernels' preconditioners, and the diagonal one."""

import dataclasses
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from bayesgan_tf.mcmc.state import StateLayout

type Nest = Any

# Bounds the step size and the noise of coordinates whose gradient is near zero.
_DAMPING = 1e-2


class Preconditioner(Protocol):
    """A positive definite matrix P for each chain, which scales SGHMC's gradient and noise.

    Its state is a nest of tensors that all start with the chain axes, so that re-seeding can copy
    one chain's entries to another. Gradients and noise are flat, `[*chains, size]`.
    """

    def create_state(self, layout: StateLayout) -> Nest:
        """Returns the state before the first step."""

    def update_state(self, state: Nest, gradient: tf.Tensor, step: tf.Tensor) -> Nest:
        """Returns the state for this step. `step` is the number of steps already taken."""

    def scale_gradient(self, state: Nest, gradient: tf.Tensor) -> tf.Tensor:
        """Returns P g."""

    def scale_noise(self, state: Nest, noise: tf.Tensor) -> tf.Tensor:
        """Returns P^(1/2) z: standard normal `noise`, transformed to have covariance P."""


class DiagonalState(NamedTuple):
    """The running mean square of the gradient, `[*chains, size]`."""

    mean_square: tf.Tensor


@dataclasses.dataclass(frozen=True)
class DiagonalPreconditioner:
    """Divides each coordinate's step size by the running root mean square of its gradient.

    Attributes:
        memory: The averaging window, in steps. A short window tracks a changing target, but biases
            the draws.
    """

    memory: int = 1000

    def __post_init__(self) -> None:
        if self.memory < 1:
            raise ValueError(f"memory must be at least 1, not {self.memory}.")

    def create_state(self, layout: StateLayout) -> DiagonalState:
        return DiagonalState(layout.create_zeros([layout.size]))

    def update_state(
        self, state: DiagonalState, gradient: tf.Tensor, step: tf.Tensor
    ) -> DiagonalState:
        window = tf.cast(tf.minimum(step + 1, self.memory), gradient.dtype)
        return DiagonalState(state.mean_square + (tf.square(gradient) - state.mean_square) / window)

    def scale_gradient(self, state: DiagonalState, gradient: tf.Tensor) -> tf.Tensor:
        return gradient * compute_inverse_rms(state.mean_square)

    def scale_noise(self, state: DiagonalState, noise: tf.Tensor) -> tf.Tensor:
        return noise * tf.sqrt(compute_inverse_rms(state.mean_square))


def compute_inverse_rms(mean_square: tf.Tensor) -> tf.Tensor:
    """Returns the diagonal of P for gradients of this `mean_square`."""
    return tf.math.rsqrt(mean_square + _DAMPING**2)
