"""The paths, the lock and the JSON files of a run directory."""

import contextlib
import dataclasses
import json
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bayesgan_tf.data import Split
from bayesgan_tf.files import open_atomic, open_synced, write_text
from bayesgan_tf.models import BayesianGAN
from bayesgan_tf.models.novelty import NoveltyStatistics, fit_statistics
from bayesgan_tf.models.serialization import deserialize_model
from bayesgan_tf.outputs import OutputDirectory
from bayesgan_tf.persistence.checkpoints import Checkpoints, read_arrays
from bayesgan_tf.persistence.migrations import RunRecord, migrate_run, require_known_format
from bayesgan_tf.scoring.scores import Score, Scores, format_scores

_FORMAT_1_DATA_KEYS = {"shape", "classes", "fingerprint", "centre", "scale"}
_NOVELTY_KEYS = {"step", *NoveltyStatistics._fields}


class RunDirectory:
    """Reads and writes the files of one run.

    run.json is the authoritative record. config.gin and data.json are copies of its fields, for
    the user, so an edit to them cannot change what a resume is compared with.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.run_path = path / "run.json"
        self.config_path = path / "config.gin"
        self.data_path = path / "data.json"
        self.model_path = path / "model.json"
        self.metrics_path = path / "metrics.jsonl"
        self.results_path = path / "results.json"
        self.novelty_path = path / "novelty_statistics.npz"
        self.samples_path = path / "samples"
        self.outputs = OutputDirectory(path)
        self.checkpoints = Checkpoints(self.outputs)

    @contextlib.contextmanager
    def hold_lock(self) -> Iterator[None]:
        """Creates the directory, and excludes other processes. A killed process holds no lock."""
        import filelock  # It imports asyncio, which a process that only reads does not need.

        self._require_no_foreign_files()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise OSError(f"Another process is training in {self.path}.") from None
        with lock:
            yield

    def read_record(self) -> RunRecord | None:
        """Returns the run's description in the current format, or None if there is no run."""
        if "format_version" in (stored := _read_json(self.run_path)):
            require_known_format(stored["format_version"], self.path)
            if {"config", "data"} <= stored.keys():
                return migrate_run(RunRecord(**stored))
        data = _read_json(self.data_path)
        if data.keys() >= _FORMAT_1_DATA_KEYS and self.config_path.exists():
            config = self.config_path.read_text("utf-8-sig")
            return migrate_run(RunRecord(config, data, format_version=1))
        return None

    def read_config(self) -> str:
        """Returns config.gin with any edits, in the current format."""
        if self.run_path.exists() or (record := self.read_record()) is None:
            return self.config_path.read_text("utf-8-sig")
        return record.config

    def require_checkpoint(self) -> RunRecord:
        """Returns the description of a run that has a checkpoint, and rejects any other."""
        if (record := self.read_record()) is None:
            raise FileNotFoundError(f"{self.path} is not a run directory: it has no run.json.")
        if not self.checkpoints.list_paths():
            raise FileNotFoundError(f"{self.path} has no checkpoint yet.")
        return record

    def load_model(self, precision: str) -> BayesianGAN:
        """Rebuilds the model from model.json, with the weights of the newest intact checkpoint."""
        model = deserialize_model(self.model_path.read_text(), precision)
        self.checkpoints.restore_model(model)
        return model

    def start_run(self, record: RunRecord, model_json: str, step: int) -> None:
        """Writes the run's description, and drops the metrics that were logged after `step`."""
        write_text(self.run_path, _format_line(dataclasses.asdict(record)))
        write_text(self.data_path, _format_line(record.data))
        write_text(self.config_path, record.config)
        if not self.model_path.exists():
            write_text(self.model_path, model_json + "\n")
        rows = [row for row in self.read_metrics() if row["step"] <= step]
        write_text(self.metrics_path, "".join(map(_format_line, rows)))
        self.outputs.remove_incomplete_files()

    def read_metrics(self) -> list[dict[str, Any]]:
        text = self.metrics_path.read_text() if self.metrics_path.exists() else ""
        # The text after the last newline is empty, or a row that a crash truncated.
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def append_metrics(self, row: dict[str, Any]) -> None:
        with open_synced(self.metrics_path, "ab") as file:
            file.write(_format_line(row).encode())

    def merge_results(self, step: int, scores: Scores) -> dict[str, Any]:
        """Adds `scores` to results.json, and returns its content. Other steps' are dropped."""
        self._require_no_foreign_files()
        stored = _read_json(self.results_path)
        names = stored["protocol"] if stored.get("step") == step else ()
        scores = {name: Score(stored[name], stored["protocol"][name]) for name in names} | scores
        rows = self.read_metrics()
        timings = [row["seconds_per_step"] for row in rows if "seconds_per_step" in row]
        seconds = statistics.median(timings) if timings else None
        results = {"step": step, "seconds_per_step": seconds} | format_scores(scores)
        write_text(self.results_path, json.dumps(results, indent=2) + "\n")
        return results

    def read_novelty_statistics(self, step: int) -> NoveltyStatistics | None:
        """Returns the stored statistics, or None if there are none for the weights of `step`."""
        arrays = self._read_novelty_arrays()
        return NoveltyStatistics(**arrays) if arrays.pop("step", None) == step else None

    def update_novelty_statistics(self, model: BayesianGAN, train: Split) -> None:
        """Fits and stores a classifier's statistics, unless those of its step are stored."""
        step = int(model.step)
        if not model.is_classifier or self.read_novelty_statistics(step) is not None:
            return
        self._require_no_foreign_files()
        arrays = fit_statistics(model.discriminators, train)._asdict()
        with open_atomic(self.novelty_path) as file:
            np.savez(file, allow_pickle=False, step=step, **arrays)

    def _read_novelty_arrays(self) -> dict[str, np.ndarray]:
        arrays = read_arrays(self.novelty_path) if self.novelty_path.is_file() else {}
        return arrays if arrays.keys() == _NOVELTY_KEYS else {}

    def _require_no_foreign_files(self) -> None:
        """Rejects a directory with a file that a run would overwrite, but did not write."""
        if self.read_record() is None:
            foreign = [
                self.run_path, self.config_path, self.data_path, self.model_path,
                self.metrics_path, self.results_path, self.samples_path, self.checkpoints.path,
            ]  # fmt: skip
        else:  # A run may lack these two: it has not finished, or it has format 1.
            required_keys = {self.results_path: "protocol", self.run_path: "format_version"}
            foreign = [path for path, key in required_keys.items() if key not in _read_json(path)]
        if not self._read_novelty_arrays():
            foreign.append(self.novelty_path)
        if (lock_path := self.path / ".lock").exists() and lock_path.stat().st_size:
            foreign.append(lock_path)  # Locking truncates the file.
        for path in foreign:
            if path.exists(follow_symlinks=False):
                raise FileExistsError(
                    f"--workdir={self.path} contains {path.name}, which a run did not write. Pass "
                    "an empty directory or an existing run directory."
                )


def _read_json(path: Path) -> dict[str, Any]:
    """Returns an empty dict if `path` is missing, or is not a JSON object."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def _format_line(row: dict[str, Any]) -> str:
    return json.dumps(row) + "\n"
