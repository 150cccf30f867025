"""Schedules the chief's reports, scores and checkpoints."""

import math
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.scoring.images import ImageScorer
from bayesgan_tf.training.experiment import Experiment
from bayesgan_tf.training.loop import Loop, Progress
from bayesgan_tf.training.reports import Reporter

_DISPLAYED_SCORES = "test_error", "js_divergence", "fid"


class Supervisor:
    """After each call of the loop's steps, decides whether to report and whether to save."""

    def __init__(
        self,
        experiment: Experiment,
        directory: RunDirectory,
        loop: Loop,
        scorer: ImageScorer | None,
    ) -> None:
        self.experiment, self.directory, self.scorer = experiment, directory, scorer
        self.model, self.plan, self.interruption = experiment.model, loop.plan, loop.interruption
        self.saved_at = time.monotonic()
        self.durations: list[float] = []
        self.displayed: dict[str, float] = {}
        self.reporter = Reporter(experiment, directory)
        self.bar = _ProgressBar(int(self.model.step), loop.last_step, loop.deadline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reporter.close()
        self.bar.close()

    def record_progress(self, progress: Progress) -> None:
        step = progress.step
        self.bar.update(step - self.bar.n)
        if progress.seconds_per_step is not None:
            self.durations.append(progress.seconds_per_step)
        should_evaluate = progress.is_last or step % self.plan.evaluate_every == 0
        scores: dict[str, float] = {}
        if should_evaluate or progress.is_stopping:
            self.experiment.calibrate_model()
        with self.interruption.allow_cancel():
            if should_evaluate and not self.interruption.is_requested:
                self.reporter.write_samples(step)
                computed = self.experiment.compute_scores()
                scores |= {name: score.value for name, score in computed.items()}
            if not self.interruption.is_requested:
                scores |= self._score_images(step)
        if progress.is_stopping or should_evaluate or scores or step % self.plan.log_every == 0:
            self._report_metrics(step, progress.losses | scores)
        is_due = time.monotonic() - self.saved_at >= 60 * self.plan.checkpoint_minutes
        if progress.is_stopping or is_due:
            self.directory.checkpoints.save_model(self.model)
            self.saved_at = time.monotonic()

    def _score_images(self, step: int) -> dict[str, float]:
        """Each name includes the network and the count, so incomparable scores share no curve."""
        scorer = self.scorer
        if scorer is None or not scorer.settings.every or step % scorer.settings.every:
            return {}
        count = scorer.settings.num_samples_on_the_way
        suffix = f"{Path(scorer.inception.name).name}_{count}"
        scores = scorer.score_model(self.model, count, self.model.seed)
        return {f"{name}/{suffix}": score.value for name, score in scores.items()}

    def _report_metrics(self, step: int, values: dict[str, float]) -> None:
        self.displayed |= {name: value for name, value in values.items() if _is_displayed(name)}
        self.bar.set_postfix(self.displayed, refresh=False)
        if self.durations:
            values["seconds_per_step"] = statistics.median(self.durations)
        self.reporter.log_metrics(step, values)
        self.durations.clear()


def _is_displayed(name: str) -> bool:
    return name.endswith("_loss") or name.partition("/")[0] in _DISPLAYED_SCORES


class _ProgressBar(tqdm):
    """Shows the time left until the last step or the deadline, whichever is nearer."""

    def __init__(self, step: int, last_step: int, deadline: float) -> None:
        self.deadline = deadline
        super().__init__(
            total=last_step,
            initial=step,
            bar_format="{l_bar}{bar}| {n}/{total} [{elapsed}, {left} left{postfix}]",
            mininterval=0.5 if sys.stderr.isatty() else 30,
            miniters=1,
            smoothing=0.05,
            dynamic_ncols=True,
        )

    @property
    def format_dict(self) -> dict[str, Any]:
        fields = super().format_dict
        seconds = (self.total - self.n) / fields["rate"] if fields["rate"] else math.inf
        seconds = (
            max(min(seconds, self.deadline - time.monotonic()), 0) if self.n < self.total else 0
        )
        return fields | {"left": self.format_interval(seconds) if math.isfinite(seconds) else "?"}
