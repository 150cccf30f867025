"""The warm-up and the sampling phase of `BayesianNetwork.fit`, and their step sizes."""

import dataclasses
import math
from typing import NamedTuple

import keras
import tensorflow as tf

from bayesgan_tf.mcmc.kronecker import KroneckerPreconditioner, KroneckerState
from bayesgan_tf.mcmc.state import StateLayout
from bayesgan_tf.models.sampler import Sampler

_WARMUP_FRACTION = 0.6
_FRICTION = 0.15
_RAMP_STEPS = 20  # The first gradients give no usable preconditioner.
# Each pair has the values at the start and at the end of the warm-up.
_STEP_SIZE_FACTORS = 6.0, 1.0
_TEMPERATURE_FACTORS = 1e-3, 1.0
_NOISE_LIMITS = 30.0, 0.6
_PRIOR_WEIGHTS = 0.01, 1.0  # At a low temperature, the full prior would shrink units to zero.

_REFERENCE_FAN_IN = 64  # A layer with more inputs gets a proportionally lower learning rate.
_MAX_GRADIENT_RATIO = 4.0
_MIN_MEAN_SQUARE = 1.0
# The windows are short because the gradient grows as the noise scale falls.
_KRONECKER = KroneckerPreconditioner(memory=30, factor_memory=80, max_axis_size=128)


class SamplingSchedule(keras.Layer):
    """The step range of the current `fit`. It is a variable, so a new range needs no retracing."""

    def __init__(self) -> None:
        super().__init__(name="schedule", dtype="float32")
        self.step_range = self.add_weight(
            (2,), "zeros", "int64", trainable=False, autocast=False, name="step_range"
        )
        self.built = True

    def get_phase_boundaries(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the first step, the first step after the warm-up, and the end step."""
        start, end = tf.unstack(tf.convert_to_tensor(self.step_range))
        warmup_steps = tf.math.ceil(_WARMUP_FRACTION * tf.cast(end - start, tf.float32))
        return start, start + tf.cast(warmup_steps, tf.int64), end

    def is_warming_up(self, step: tf.Tensor) -> tf.Tensor:
        return step < self.get_phase_boundaries()[1]

    def anneal_value(self, step: tf.Tensor, initial: float, final: float) -> tf.Tensor:
        """Interpolates geometrically during the warm-up, and returns `final` after it."""
        start, warmup_end, _ = self.get_phase_boundaries()
        progress = tf.cast((step - start + 1) / tf.maximum(warmup_end - start, 1), tf.float32)
        return final * (initial / final) ** tf.nn.relu(1 - progress)

    def compute_prior_weight(self, step: tf.Tensor) -> tf.Tensor:
        return self.anneal_value(step, *_PRIOR_WEIGHTS)

    def compute_step_size_factor(self, step: tf.Tensor) -> tf.Tensor:
        start, warmup_end, _ = self.get_phase_boundaries()
        ramp = (tf.minimum(step, warmup_end) - start + 1) / _RAMP_STEPS
        factor = self.anneal_value(step, *_STEP_SIZE_FACTORS)
        return factor * tf.minimum(tf.cast(ramp, tf.float32), 1.0)

    def compute_draw_index(self, step: tf.Tensor, draw_count: int) -> tf.Tensor:
        """Divides the sampling phase into `draw_count` intervals. The warm-up has index 0."""
        _, warmup_end, end = self.get_phase_boundaries()
        index = (step - warmup_end) * draw_count // tf.maximum(end - warmup_end, draw_count)
        return tf.clip_by_value(index, 0, draw_count - 1)

    def create_sampler(self, network: keras.Model, step_size: float, temperature: float) -> Sampler:
        """Returns the settings of independent, equally weighted chains under this schedule."""
        rates = [step_size * _compute_rate_factor(w) for w in network.trainable_variables]
        return Sampler(
            step_size=_FRICTION,  # The preconditioner's eigenvalues are then the learning rates.
            friction=_FRICTION,
            temperature=lambda step: temperature * self.anneal_value(step, *_TEMPERATURE_FACTORS),
            prior_variance=None,
            cross_mode_prob=0.0,
            preconditioner=NoiseLimitedPreconditioner(self, tuple(rates)),
        )


class NoiseLimitedState(NamedTuple):
    """`KroneckerPreconditioner`'s state, and the schedule's current values, `[chains]`."""

    parts: KroneckerState
    step_size_factor: tf.Tensor
    noise_limit: tf.Tensor


@dataclasses.dataclass(frozen=True)
class NoiseLimitedPreconditioner:
    """`KroneckerPreconditioner`, with a limit on the temperature that minibatch noise adds.

    In an eigendirection where the gradient has mean square v, a learning rate r adds up to r v / 2
    to the temperature. With r = step_size / sqrt(v), that grows with the size of the data set and
    with the precision of the targets, so no step size suits all data. This class uses
    1 / r = sqrt(v) / step_size + v / (2 noise_limit). It is constant after the warm-up.

    Attributes:
        schedule: Gives the warm-up's length.
        step_sizes: The step size after the warm-up, for each part of the state.
    """

    schedule: SamplingSchedule
    step_sizes: tuple[float, ...]

    def create_state(self, layout: StateLayout) -> NoiseLimitedState:
        ones = layout.create_zeros([]) + 1
        return NoiseLimitedState(_KRONECKER.create_state(layout), ones, ones)

    def update_state(
        self, state: NoiseLimitedState, gradient: tf.Tensor, step: tf.Tensor
    ) -> NoiseLimitedState:
        parts = tf.cond(
            self.schedule.is_warming_up(step),
            lambda: _KRONECKER.update_state(state.parts, gradient, step),
            lambda: state.parts,
        )
        return NoiseLimitedState(
            parts,
            tf.fill(gradient.shape[:-1], self.schedule.compute_step_size_factor(step)),
            tf.fill(gradient.shape[:-1], self.schedule.anneal_value(step, *_NOISE_LIMITS)),
        )

    def scale_gradient(self, state: NoiseLimitedState, gradient: tf.Tensor) -> tf.Tensor:
        """Returns P g, clipped if g is far larger than the gradients that P was adapted to.

        A constant P has large entries for inactive units, which may become active later.
        """
        limited_parts = self._limit_step_sizes(state)
        scaled = _KRONECKER.scale_gradient(limited_parts, gradient)
        expected_square = 1.0  # Of the norm of g under P.
        for part, limited in zip(state.parts, limited_parts, strict=True):
            terms = part.mean_square * tf.math.rsqrt(limited.mean_square)
            expected_square += tf.reduce_sum(terms, axis=list(range(1, terms.shape.rank)))
        ratio = tf.sqrt(tf.abs(tf.reduce_sum(gradient * scaled, axis=-1)) / expected_square)
        return scaled / tf.maximum(ratio / _MAX_GRADIENT_RATIO, 1.0)[:, None]

    def scale_noise(self, state: NoiseLimitedState, noise: tf.Tensor) -> tf.Tensor:
        return _KRONECKER.scale_noise(self._limit_step_sizes(state), noise)

    def _limit_step_sizes(self, state: NoiseLimitedState) -> KroneckerState:
        """Returns the state for which `KroneckerPreconditioner` has the eigenvalues r."""
        parts = []
        for part, step_size in zip(state.parts, self.step_sizes, strict=True):
            variance = part.mean_square + _MIN_MEAN_SQUARE
            shape = [-1] + [1] * (variance.shape.rank - 1)
            inverse_rate = tf.sqrt(variance) / tf.reshape(step_size * state.step_size_factor, shape)
            inverse_rate += variance / tf.reshape(2 * state.noise_limit, shape)
            parts.append(part._replace(mean_square=tf.square(inverse_rate)))
        return tuple(parts)


def _compute_rate_factor(variable: keras.Variable) -> float:
    fan_in = 1 if variable.name == "embeddings" else math.prod(variable.shape[:-1])
    return min(1.0, _REFERENCE_FAN_IN / fan_in)
