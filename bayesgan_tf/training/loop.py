"""The training loop, which every worker runs."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bayesgan_tf.models.devices import has_accelerator
from bayesgan_tf.persistence.checkpoints import DivergenceError
from bayesgan_tf.training.experiment import Experiment, Plan
from bayesgan_tf.training.interruption import Interruption
from bayesgan_tf.training.workers import Workers

_STEPS_PER_CALL_ON_ACCELERATORS = 25


class Progress(NamedTuple):
    """A run's state after one call of the compiled steps.

    Attributes:
        step: The total number of steps taken.
        losses: Each ensemble's mean since the last row of metrics.
        seconds_per_step: In this call, or None if it compiled.
        is_last: Whether the run has reached its last step or its deadline.
        is_stopping: Whether `is_last` is true or the run was interrupted.
    """

    step: int
    losses: dict[str, float]
    seconds_per_step: float | None
    is_last: bool
    is_stopping: bool


class Loop:
    """Steps until `last_step`, until `minutes` have passed, or until any worker is interrupted.

    A call of the compiled steps ends at every multiple of each of the `intervals`.
    """

    def __init__(
        self, plan: Plan, last_step: int, minutes: float, intervals: Sequence[int | None]
    ) -> None:
        self.plan, self.last_step = plan, last_step
        self.deadline = time.monotonic() + 60 * minutes
        self.intervals = [interval for interval in intervals if interval]
        self.interruption = Interruption()

    def run(
        self, experiment: Experiment, workers: Workers, record_progress: Callable[[Progress], None]
    ) -> bool:
        """Calls `record_progress` after each graph call. Returns whether it was interrupted."""
        model, batches = experiment.model, iter(experiment.create_batches())
        step = first_step = int(model.step)
        default = _STEPS_PER_CALL_ON_ACCELERATORS if has_accelerator() else 1
        max_count = self.plan.steps_per_call or default
        with self.interruption.handle_signals():
            while True:
                count = min(
                    max_count, self.last_step - step, *(n - step % n for n in self.intervals)
                )
                start_time = time.monotonic()
                logs = model.run_steps(batches, count)
                losses = {name: float(logs[name]) for name in logs if name != "loss"}
                seconds = (time.monotonic() - start_time) / count if step > first_step else None
                step += count
                for name, loss in losses.items():
                    if not math.isfinite(loss):
                        raise DivergenceError(step, name)
                is_past_deadline, is_interrupted = workers.reduce_any(
                    time.monotonic() >= self.deadline, self.interruption.is_requested
                )
                is_last = is_past_deadline or step == self.last_step
                record_progress(Progress(step, losses, seconds, is_last, is_last or is_interrupted))
                if is_last or is_interrupted:
                    return is_interrupted or self.interruption.is_requested
                if step % self.plan.log_every == 0:
                    model.reset_metrics()
