"""A preconditioner that follows the correlations within each matrix-shaped part of the state."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from bayesgan_tf.mcmc.eigenbasis import compute_rayleigh_quotients, refine_eigenbasis
from bayesgan_tf.mcmc.preconditioners import compute_inverse_rms
from bayesgan_tf.mcmc.state import StateLayout

_RIDGE = 1e-4  # Relative to a factor's mean eigenvalue.


class KroneckerPart(NamedTuple):
    """The preconditioner's state for one part, viewed as a tensor `[*chains, *axes]`.

    Attributes:
        mean_square: The running mean square of the gradient in the eigenbasis, `[*chains, *axes]`.
        factors: The gradient's running second moment along each of the last axes,
            `[*chains, n, n]`. A first axis that has no factor is not rotated.
        bases: Each factor's estimated eigenvectors, as columns.
    """

    mean_square: tf.Tensor
    factors: tuple[tf.Tensor, ...]
    bases: tuple[tf.Tensor, ...]


type KroneckerState = tuple[KroneckerPart, ...]


@dataclasses.dataclass(frozen=True)
class KroneckerPreconditioner:
    """Applies the diagonal preconditioner in the eigenbasis of a Kronecker-factored covariance.

    A matrix has one factor for its rows and one for its columns. A convolution's kernel has three:
    position, input channel and output channel. Scalars and vectors stay diagonal. The rotation is
    orthogonal, so the noise keeps its covariance. At temperature 0 this is the SOAP optimizer (Vyas
    et al., 2024).

    Attributes:
        memory: The averaging window of the mean squares, in steps.
        factor_memory: The averaging window of the factors, in steps.
        update_interval: The steps between updates of the factors and their eigenvectors.
        max_axis_size: A longer axis is split in two, which keeps the memory linear in the state.
        pool_chains: Whether all chains share their mean factors. By default each has its own.
        num_adaptation_steps: The steps after which the preconditioner is constant, or None. While
            it adapts, it biases the draws.
    """

    memory: int = 1000
    factor_memory: int = 200
    update_interval: int = 8
    max_axis_size: int = 512
    pool_chains: bool = False
    num_adaptation_steps: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "pool_chains" and value is not None and value < 1:
                raise ValueError(f"{name} must be at least 1, not {value}.")

    def create_state(self, layout: StateLayout) -> KroneckerState:
        def create_part(shape: tf.TensorShape) -> KroneckerPart:
            sizes = choose_factor_sizes(shape, self.max_axis_size)
            axes = [shape.num_elements() // math.prod(sizes), *sizes]
            factors = tuple(layout.create_zeros([size, size]) for size in sizes)
            bases = tuple(tf.eye(f.shape[-1], dtype=layout.dtype) + f for f in factors)
            return KroneckerPart(layout.create_zeros(axes), factors, bases)

        return tuple(map(create_part, layout.part_shapes))

    def update_state(
        self, state: KroneckerState, gradient: tf.Tensor, step: tf.Tensor
    ) -> KroneckerState:
        gradients = _split_parts(state, gradient)
        is_adapting = step < (self.num_adaptation_steps or step + 1)
        window = max(self.factor_memory / self.update_interval, 1.0)
        update_count = tf.cast(step // self.update_interval + 1, gradient.dtype)
        factor_gain = 1 / tf.minimum(update_count, window)
        state = tf.cond(
            is_adapting & tf.equal(step % self.update_interval, 0),
            lambda: tuple(
                self._update_factors(part, values, factor_gain)
                for part, values in zip(state, gradients, strict=True)
            ),
            lambda: state,
        )
        gain = tf.cast(is_adapting, gradient.dtype) / tf.cast(
            tf.minimum(step + 1, self.memory), gradient.dtype
        )

        def update_mean_square(part: KroneckerPart, values: tf.Tensor) -> KroneckerPart:
            squares = tf.square(_rotate(values, part.bases))
            return part._replace(mean_square=part.mean_square + gain * (squares - part.mean_square))

        return tuple(map(update_mean_square, state, gradients))

    def scale_gradient(self, state: KroneckerState, gradient: tf.Tensor) -> tf.Tensor:
        return self.scale_sum(state, gradient, 1.0, None)

    def scale_noise(self, state: KroneckerState, noise: tf.Tensor) -> tf.Tensor:
        return self.scale_sum(state, tf.zeros_like(noise), 0.0, noise)

    def scale_sum(
        self,
        state: KroneckerState,
        gradient: tf.Tensor,
        step_size: tf.Tensor | float,
        noise: tf.Tensor | None,
    ) -> tf.Tensor:
        """Returns `step_size` P g + P^(1/2) z, with one rotation out of the eigenbasis.

        White noise has the same distribution in every basis, so it is not rotated into it.
        """
        gradients = _split_parts(state, gradient)
        noises = [None] * len(state) if noise is None else _split_parts(state, noise)
        rows = []
        for part, values, part_noise in zip(state, gradients, noises, strict=True):
            diagonal = compute_inverse_rms(part.mean_square)
            total = step_size * diagonal * _rotate(values, part.bases)
            if part_noise is not None:
                total += tf.sqrt(diagonal) * part_noise
            total = _rotate(total, part.bases, inverse=True)
            rows.append(tf.reshape(total, [*tf.unstack(tf.shape(gradient)[:-1]), -1]))
        return tf.ensure_shape(tf.concat(rows, axis=-1), gradient.shape)

    def _update_factors(
        self, part: KroneckerPart, gradient: tf.Tensor, gain: tf.Tensor
    ) -> KroneckerPart:
        mean_square, factors, bases = part.mean_square, [], []
        for index, (factor, basis) in enumerate(zip(part.factors, part.bases, strict=True)):
            later_axis_count = len(part.factors) - 1 - index
            moment = _compute_second_moment(gradient, factor, later_axis_count)
            if self.pool_chains:
                moment = tf.reduce_mean(moment, axis=list(range(factor.shape.rank - 2)))
            factors.append(factor + gain * (moment - factor))
            matrix = _normalize_factor(factors[-1])
            bases.append(refine_eigenbasis(matrix, basis))
            # Under the Kronecker model, the mean squares are proportional to these variances.
            new, old = (compute_rayleigh_quotients(matrix, q) for q in (bases[-1], basis))
            ratios = tf.maximum(new, _RIDGE) / tf.maximum(old, _RIDGE)
            chain_axes = (slice(None),) * (factor.shape.rank - 2)
            new_axes = (*(None,) * (index + 1), slice(None), *(None,) * later_axis_count)
            mean_square *= ratios[*chain_axes, *new_axes]
        return KroneckerPart(mean_square, tuple(factors), tuple(bases))


def choose_factor_sizes(shape: Sequence[int], max_axis_size: int) -> list[int]:
    """Returns the lengths of the axes that get a factor, in a part of this `shape`.

    >>> choose_factor_sizes([5, 5, 3, 64], 512), choose_factor_sizes([100, 2048], 512)
    ([25, 3, 64], [100, 32, 64])
    """
    if len(shape) < 2:
        return []
    sizes: list[int] = []
    for size in math.prod(shape[:-2]), *shape[-2:]:
        divisor = 1
        if size > max_axis_size:
            divisor = next(d for d in range(math.isqrt(size), 0, -1) if size % d == 0)
        sizes += divisor, size // divisor
    # An axis that cannot be split, such as one of prime length, leaves the axes up to it diagonal.
    while any(size > max_axis_size for size in sizes):
        del sizes[0]
    return [size for size in sizes if size > 1]


def _split_parts(state: KroneckerState, values: tf.Tensor) -> list[tf.Tensor]:
    """Splits `[*chains, size]` into tensors of the shapes of the parts' mean squares."""
    chain_rank = values.shape.rank - 1
    sizes = [part.mean_square.shape[chain_rank:].num_elements() for part in state]
    return [
        tf.reshape(row, tf.shape(part.mean_square))
        for row, part in zip(tf.split(values, sizes, axis=-1), state, strict=True)
    ]


def _rotate(values: tf.Tensor, bases: Sequence[tf.Tensor], inverse: bool = False) -> tf.Tensor:
    """Multiplies the last axes of `values` by the transposes of `bases`, or by `bases` themselves.

    Each product moves its axis from last to first, so that no explicit transpose is needed.
    """
    if not bases:
        return values
    shape, chain_rank = tf.shape(values), bases[0].shape.rank - 2
    chain_dims, unrotated_size = tf.unstack(shape[:chain_rank]), values.shape[chain_rank]
    for basis in reversed(bases):
        matrix = tf.reshape(values, [*chain_dims, -1, basis.shape[-1]])
        values = tf.matmul(basis, matrix, transpose_a=not inverse, transpose_b=True)
    if unrotated_size > 1:
        values = tf.linalg.matrix_transpose(tf.reshape(values, [*chain_dims, -1, unrotated_size]))
    return tf.reshape(values, shape)


def _compute_second_moment(
    gradient: tf.Tensor, factor: tf.Tensor, later_axis_count: int
) -> tf.Tensor:
    """Returns the Gram matrix of `gradient` along the axis that has the size of `factor`."""
    axes = list(range(gradient.shape.rank))
    axes.append(axes.pop(-1 - later_axis_count))
    shape = [*tf.unstack(tf.shape(factor)[:-2]), -1, factor.shape[-1]]
    rows = tf.reshape(tf.transpose(gradient, axes), shape)
    return tf.matmul(rows, rows, transpose_a=True)


def _normalize_factor(factor: tf.Tensor) -> tf.Tensor:
    mean_eigenvalue = tf.reduce_mean(tf.linalg.diag_part(factor), axis=-1)[..., None, None]
    identity = tf.eye(factor.shape[-1], dtype=factor.dtype)
    return tf.math.divide_no_nan(factor, mean_eigenvalue) + _RIDGE * identity
