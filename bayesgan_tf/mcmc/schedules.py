"""Settings that change with the step number."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

type Schedule = float | Callable[[tf.Tensor], tf.Tensor]


@dataclasses.dataclass(frozen=True)
class Anneal:
    """Interpolates geometrically from `start` at step `begin` to `end` at step `until`.

    It is constant outside that range. `scale` multiplies every value.
    """

    start: float
    end: float
    until: int
    begin: int = 0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if min(self.start, self.end, self.scale) <= 0 or self.until <= self.begin:
            raise ValueError(f"{self} needs a positive start, end and scale, and begin < until.")

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        progress = (tf.cast(step, tf.float32) - self.begin) / (self.until - self.begin)
        decay = (self.end / self.start) ** tf.clip_by_value(progress, 0.0, 1.0)
        return self.scale * self.start * decay


def evaluate_schedule(schedule: Schedule, step: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Evaluates a number or a function of the step."""
    value = schedule(step) if callable(schedule) else schedule
    return tf.cast(tf.convert_to_tensor(value, dtype_hint=dtype), dtype)
