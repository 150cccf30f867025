"""Trains an experiment in a run directory, or resumes it."""

import copy
import dataclasses
import hashlib
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from bayesgan_tf.models import devices
from bayesgan_tf.models.serialization import serialize_model
from bayesgan_tf.persistence.migrations import RunRecord
from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.scoring.images import ImageScorer, Scoring
from bayesgan_tf.training.experiment import Experiment, Plan
from bayesgan_tf.training.loop import Loop
from bayesgan_tf.training.supervisor import Supervisor
from bayesgan_tf.training.transfer import initialize_from_run
from bayesgan_tf.training.workers import Workers

# These may change at a resume. The data is identified by its content, not by its path.
_MUTABLE_SETTINGS = ("Plan.", "Scoring.", "load_data.source", "named_data.")


@dataclasses.dataclass
class Run:
    """An experiment with a compiled model, and the settings with which to train it.

    Attributes:
        experiment: The data and the model.
        plan: When to report, save and stop.
        scoring: When and how to score generated images.
        config: The operative gin config that created these.
        read_bindings: Parses such a config into its settings.
    """

    experiment: Experiment
    plan: Plan
    scoring: Scoring
    config: str
    read_bindings: Callable[[str], dict[str, Any]]

    def __post_init__(self) -> None:
        self.model = self.experiment.model
        self.workers = Workers(self.model.distribute_strategy)
        self.record = RunRecord(self.config, self.experiment.describe_data())

    def set_source(self, path: Path, pinned_config: str = "") -> None:
        """Makes a new run start from the weights of the run at `path`.

        `pinned_config` holds the bindings that came from that run, for a resume without it.
        """
        self.record = copy.replace(self.record, init_from=str(path), pinned_config=pinned_config)

    def train(
        self,
        path: Path,
        steps: int | None = None,
        max_minutes: float | None = None,
        num_samples: int | None = None,
    ) -> dict[str, Any] | None:
        """Trains until step `steps`, or for `max_minutes`, and returns results.json's content.

        `num_samples` is the number of vectors in the final scores. A worker other than the chief
        accesses no file, and returns None.

        Raises:
            KeyboardInterrupt: After saving, if Ctrl-C or SIGTERM stopped the run.
        """
        directory, results = RunDirectory(path), None
        last_step, minutes = steps or self.plan.steps, max_minutes or math.inf
        if self.workers.is_chief:
            self._initialize_weights(directory)  # An error must not leave a directory behind.
            with directory.hold_lock():
                if (stored := directory.read_record()) is not None:
                    self._require_same_run(stored, path)
                    self.record = copy.replace(
                        self.record, pinned_config=stored.pinned_config, init_from=stored.init_from
                    )
                directory.checkpoints.restore_model(self.model)
                scorer, step = self._create_scorer(), int(self.model.step)
                directory.start_run(self.record, serialize_model(self.model), step)
                if self.record.init_from is not None and not directory.checkpoints.list_paths():
                    directory.checkpoints.save_model(self.model)  # A resume needs no source.
                _log_status(f"{self._describe_run()}\nRun directory {path}, from step {step}.")
                self._run_loop(directory, scorer, last_step, minutes)
                directory.update_novelty_statistics(self.model, self.experiment.dataset.train)
                results = self._write_results(directory, scorer, num_samples)
        else:
            self._run_loop(directory, None, last_step, minutes)
        # TensorFlow reports a worker that exits before the chief as failed.
        self.workers.reduce_any(True)
        return results

    def _initialize_weights(self, directory: RunDirectory) -> None:
        """Copies the source's weights, unless the run has no source or already has a checkpoint."""
        source = (directory.read_record() or self.record).init_from
        if source is not None and not directory.checkpoints.list_paths():
            step = initialize_from_run(self.experiment, Path(source))
            _log_status(f"Starting from the networks of {source}, at its step {step}.")

    def _require_same_run(self, stored: RunRecord, path: Path) -> None:
        """Rejects a stored run that is not an earlier part of this one.

        Only the settings that both configs have are compared: another network or likelihood
        differs in the setting that selects it.
        """

        def reject(content: str) -> NoReturn:
            raise ValueError(f"--workdir={path} holds {content}. Pass another --workdir.")

        current, changes = self.read_bindings(self.config), {}
        for key, value in self.read_bindings(stored.config).items():
            is_mutable = key.startswith(_MUTABLE_SETTINGS) or key.endswith(".precision")
            if not is_mutable and current.get(key, value) != value:
                changes[key] = f"{key} was {value}, and is {current[key]}"
        steps_changes = [changes.pop(key) for key in list(changes) if _is_schedule_length(key)]
        if changes:
            reject(f"a different model: {next(iter(changes.values()))}")
        if not stored.matches_training_data(self.experiment.dataset):
            reject("a run on different data")
        if (count := stored.data["num_labels"]) != self.record.data["num_labels"]:
            reject(f"a run on {count} labels, not {self.record.data['num_labels']}")
        if steps_changes:
            raise ValueError(
                f"--workdir={path} holds a run with other schedules: {steps_changes[0]}. To extend "
                "it under its own schedules, restore that binding and pass "
                f"--steps={self.plan.steps}. To start new schedules from its weights, pass "
                f"--init_from={path} and another --workdir."
            )

    def _run_loop(
        self, directory: RunDirectory, scorer: ImageScorer | None, last_step: int, minutes: float
    ) -> None:
        self.workers.broadcast_state(self.model, self._compute_settings_digest(last_step))
        if int(self.model.step) >= last_step:
            return
        intervals = self.plan.log_every, self.plan.evaluate_every, self.scoring.every
        loop = Loop(self.plan, last_step, minutes, intervals)
        if self.workers.is_chief:
            with Supervisor(self.experiment, directory, loop, scorer) as supervisor:
                is_interrupted = loop.run(self.experiment, self.workers, supervisor.record_progress)
        else:
            is_interrupted = loop.run(self.experiment, self.workers, lambda _: None)
        if self.workers.reduce_any(is_interrupted)[0]:
            step = int(self.model.step)
            raise KeyboardInterrupt(f"Stopped and saved at step {step}. Run again to resume.")

    def _compute_settings_digest(self, last_step: int) -> bytes:
        """Hashes everything that must be equal among workers, with the data by its content."""
        bindings = self.read_bindings(self.config)
        bindings = {key: bindings[key] for key in bindings if not key.startswith("load_data.")}
        settings = bindings, self.record.data["fingerprint"], last_step
        return hashlib.sha256(ascii(settings).encode()).digest()

    def _create_scorer(self) -> ImageScorer | None:
        """Loads the Inception network before training, so that a failure is reported early."""
        scoring, dataset = self.scoring, self.experiment.dataset
        if not ((scoring.at_end or scoring.every) and scoring.applies_to(self.model, dataset)):
            return None
        try:
            return ImageScorer(scoring, dataset)
        except OSError as error:
            _log_status(f"{error}\nTraining continues without IS, FID and KID: see --mode=eval.")
            return None

    def _describe_run(self) -> str:
        dataset, label_count = self.experiment.dataset, self.record.data["num_labels"]
        ensembles = self.model.get_ensembles().items()
        members = " and ".join(f"{ensemble.num_members} {name}s" for name, ensemble in ensembles)
        labels = f", {label_count:,} with labels" if label_count else ""
        examples = f"{len(dataset.train):,} examples of shape {dataset.shape}{labels}"
        hardware = devices.describe_devices(self.model.distribute_strategy)
        return f"Training {members} on {examples}, on {hardware}."

    def _write_results(
        self, directory: RunDirectory, scorer: ImageScorer | None, num_samples: int | None
    ) -> dict[str, Any]:
        """Writes results.json before the slow image scores, and adds those if it lacks them."""
        step, count = int(self.model.step), self.scoring.num_samples
        results = directory.merge_results(step, self.experiment.compute_scores(num_samples))
        if scorer is None or not self.scoring.at_end:
            return results
        if results["protocol"].get("fid") == scorer.describe_protocol(count):
            return results
        _log_status(f"Saved. Scoring {count:,} samples with --inception={scorer.inception.name}.")
        return directory.merge_results(step, scorer.score_model(self.model, count, self.model.seed))


def _is_schedule_length(key: str) -> bool:
    """The macro's value may be a call, whose arguments then have the macro's scope."""
    return key == "steps" or key.removeprefix("steps/").startswith("limit_steps.")


def _log_status(text: str) -> None:
    print(text, file=sys.stderr)
