"""Schedules the exact kernel's moment updates and mixture fits (Algorithm 1, line 23)."""

import dataclasses
from typing import NamedTuple, Self

import tensorflow as tf

from bayesgan_tf.mcmc import fitting
from bayesgan_tf.mcmc.batch_ops import select_rows
from bayesgan_tf.mcmc.components import Components, compute_score_weights
from bayesgan_tf.mcmc.moves import WhitenedPoint

DEFAULT_ADAPTATION_STEPS = 1000
# The fractions of the warm-up at which cross-mode moves begin, and the mixture is last fitted.
_CROSS_MODE_START_FRACTION, _LAST_FIT_FRACTION = 0.1, 0.8
_MIN_WINDOW_STEPS = 10


class AdaptationState(NamedTuple):
    """The fitted mixture, and the statistics accumulated since step `last_fit_step`."""

    components: Components
    pooled_factor: tf.Tensor
    last_fit_step: tf.Tensor
    moments: fitting.Moments
    visit_counts: tf.Tensor

    @classmethod
    def start_window(
        cls, components: Components, pooled_factor: tf.Tensor, step: tf.Tensor
    ) -> Self:
        """Returns the state after a fit at `step`, with empty statistics."""
        moments = fitting.Moments.create_empty(components)
        return cls(components, pooled_factor, step, moments, tf.zeros_like(components.weights))


@dataclasses.dataclass(frozen=True)
class Adaptation:
    """Refits the mixture after windows that grow by half, so that the adaptation diminishes.

    Attributes:
        num_steps: The length of the warm-up, or None to adapt indefinitely.
        degrees_of_freedom: The Student-t components' parameter, or None for Gaussians.
    """

    num_steps: int | None
    degrees_of_freedom: float | None

    def is_active(self, step: tf.Tensor) -> tf.Tensor:
        return tf.constant(True) if self.num_steps is None else step < self.num_steps

    def allows_cross_mode_moves(self, step: tf.Tensor) -> tf.Tensor:
        """False during the first fits, which need the chains to stay in their initial regions."""
        return step >= self._convert_fraction_to_step(_CROSS_MODE_START_FRACTION)

    def update_state(
        self, state: AdaptationState, current: WhitenedPoint, step: tf.Tensor
    ) -> AdaptationState:
        """Accumulates the chains' positions after `step` steps, and refits if a window ends."""
        # With many chains, a long window has enough points from a subset of its steps.
        stride = min(max(current.whitened.shape[0] // 16, 1), 4)
        should_accumulate = tf.equal(step % stride, 0) | (step < 10 * _MIN_WINDOW_STEPS)
        window_steps = tf.maximum(_MIN_WINDOW_STEPS, state.last_fit_step // 2)
        should_refit = step >= state.last_fit_step + window_steps
        if self.num_steps is not None:
            final_step = self._convert_fraction_to_step(_LAST_FIT_FRACTION)
            should_accumulate &= step <= final_step
            should_refit &= step + step // 4 < final_step
            should_refit |= tf.equal(step, final_step)
        updated = tf.cond(
            should_accumulate,
            lambda: self._accumulate_statistics(state, current, step),
            lambda: state,
        )
        return tf.cond(should_refit, lambda: _refit_mixture(updated, step), lambda: updated)

    def _accumulate_statistics(
        self, state: AdaptationState, current: WhitenedPoint, step: tf.Tensor
    ) -> AdaptationState:
        responsibilities = tf.exp(current.log_responsibilities)
        is_in_support = tf.math.is_finite(current.point.log_prob)
        responsibilities = select_rows(
            is_in_support, responsibilities, tf.zeros_like(responsibilities)
        )
        gradients = fitting.compute_regional_gradients(
            state.components, current, self.degrees_of_freedom
        )
        score_weights = compute_score_weights(current.whitened, self.degrees_of_freedom)
        point_weights = responsibilities * score_weights
        # Without cross-mode moves, the visit counts reflect only the initial assignment.
        visit_mask = tf.cast(self.allows_cross_mode_moves(step), responsibilities.dtype)
        visit_counts = visit_mask * tf.reduce_sum(responsibilities, axis=0)
        moments = state.moments.add_points(current.whitened, gradients, point_weights)
        return state._replace(moments=moments, visit_counts=state.visit_counts + visit_counts)

    def _convert_fraction_to_step(self, fraction: float) -> tf.Tensor:
        num_steps = DEFAULT_ADAPTATION_STEPS if self.num_steps is None else self.num_steps
        return tf.cast(fraction * tf.cast(num_steps, tf.float32), tf.int32)


def _refit_mixture(state: AdaptationState, step: tf.Tensor) -> AdaptationState:
    """Uses the current fit as a prior, with a higher pseudo-count for full covariances."""
    components = state.components
    prior_count = 5.0 + (0 if components.is_diagonal else components.means.shape[1])
    fitted = fitting.refit_components(components, state.moments, prior_count)
    fitted = fitting.update_weights(fitted, state.visit_counts + 20 * components.weights)
    return AdaptationState.start_window(fitted, fitting.compute_pooled_factor(fitted), step)
