"""Runs the sweep's commands concurrently, each in a separate process."""

import abc
import collections
import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent import futures
from pathlib import Path
from typing import NamedTuple

from bayesgan_tf.experiments.artifacts import (
    find_writable_path,
    iterate_numbered_paths,
    write_artifact,
)

_THREAD_VARIABLES = "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"
_SAVED_EXIT_STATUSES = 0, 130  # The command completed, or saved after an interrupt.
_SIGNAL_CHECK_SECONDS = 1.0  # On Windows, Ctrl-C does not interrupt a wait for a future.


@dataclasses.dataclass(frozen=True)
class Job(abc.ABC):
    """A command, with the directory for its logs and its completion marker."""

    workdir: Path
    flags: tuple[str, ...]

    @abc.abstractmethod
    def get_arguments(self) -> list[str]:
        """Returns the arguments of `python -m`."""

    @abc.abstractmethod
    def has_outputs(self) -> bool:
        """Whether a command that exited with status 0 has written everything required."""

    @property
    def completion_path(self) -> Path:
        return self.workdir / "finished.json"

    def is_complete(self) -> bool:
        """Whether the last command that completed in `workdir` had the same flags."""
        path = find_writable_path(self.completion_path)
        if not path.exists():
            path = self.completion_path  # Release 0.1.0 did not record its markers in a manifest.
        return _read_flags(path) == list(self.flags)

    def start_process(self, thread_limits: Mapping[str, str]) -> "RunningJob":
        """Starts the command. Each attempt has a new log file, so none is ever replaced."""
        self.workdir.mkdir(parents=True, exist_ok=True)
        log_paths = iterate_numbered_paths(self.workdir / "log.txt")
        log_path = next(path for path in log_paths if not path.exists(follow_symlinks=False))
        creation_flags = 0
        if sys.platform == "win32":
            creation_flags = subprocess.CREATE_NEW_PROCESS_GROUP  # See `request_stop`.
        with log_path.open("xb") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", *self.get_arguments()],
                env={**os.environ, **thread_limits},
                stdout=log,
                stderr=log,
                creationflags=creation_flags,
            )
        return RunningJob(self, process, log_path)

    def record_completion(self, exit_status: int) -> bool:
        """Writes the completion marker if the command succeeded, and returns whether it did."""
        if exit_status or not self.has_outputs():
            return False
        write_artifact(self.completion_path, json.dumps(self.flags).encode())
        return True


@dataclasses.dataclass(frozen=True)
class TrainingJob(Job):
    """Trains in `workdir`, and is complete once its results.json has `required_score`."""

    required_score: str = "step"

    @property
    def gin_files(self) -> tuple[str, ...]:
        return self._get_flag_values("--gin_file=")

    @property
    def gin_params(self) -> tuple[str, ...]:
        return self._get_flag_values("--gin_param=")

    def get_arguments(self) -> list[str]:
        # The sweep adds the same bindings to every run, so some runs do not use them.
        return ["bayesgan_tf", f"--workdir={self.workdir}", *self.flags, "--allow_unused_params"]

    def has_outputs(self) -> bool:
        return self.required_score in json.loads((self.workdir / "results.json").read_bytes())

    def _get_flag_values(self, prefix: str) -> tuple[str, ...]:
        return tuple(flag.removeprefix(prefix) for flag in self.flags if flag.startswith(prefix))


@dataclasses.dataclass(frozen=True)
class SamplerFiguresJob(Job):
    """Draws Figures 2 and 3 in the parent of `workdir`, beside the sweep's other figures."""

    def get_arguments(self) -> list[str]:
        return ["bayesgan_tf.experiments.sampler_figures", str(self.workdir.parent), *self.flags]

    def get_figure_paths(self) -> list[Path]:
        return [find_writable_path(self.workdir.parent / f"figure_{n}.png") for n in (2, 3)]

    def has_outputs(self) -> bool:
        return all(path.exists() for path in self.get_figure_paths())

    def is_complete(self) -> bool:
        return super().is_complete() and self.has_outputs()


class RunningJob(NamedTuple):
    """A job's process, and the file that receives its output."""

    job: Job
    process: subprocess.Popen[bytes]
    log_path: Path

    def request_stop(self) -> None:
        """Sends a signal on which training saves and exits. On Windows, `terminate` would kill."""
        if sys.platform == "win32":
            if self.process.poll() is None:
                self.process.send_signal(signal.CTRL_BREAK_EVENT)
        else:
            self.process.terminate()


@contextlib.contextmanager
def interrupt_on_sigterm() -> Iterator[None]:
    """Makes SIGTERM raise KeyboardInterrupt, as Ctrl-C does."""
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def get_thread_limits(worker_count: int) -> dict[str, str]:
    """Returns the environment variables that split the cores among concurrent processes."""
    thread_count = max((os.process_cpu_count() or 1) // worker_count, 1)
    return dict.fromkeys(_THREAD_VARIABLES, str(thread_count)) if worker_count > 1 else {}


def run_jobs(jobs: Sequence[Job], max_workers: int) -> bool:
    """Returns whether all succeeded. A failure, such as a divergence, stops no other job.

    Raises:
        KeyboardInterrupt: On Ctrl-C or SIGTERM, after the running jobs have exited.
    """
    pending, all_succeeded = collections.deque(jobs), True
    running: dict[futures.Future[int], RunningJob] = {}
    with interrupt_on_sigterm(), futures.ThreadPoolExecutor(max_workers) as executor:
        try:
            while pending or running:
                while pending and len(running) < max_workers:
                    job = pending.popleft()
                    _log_status(f"[{len(jobs) - len(pending)}/{len(jobs)}] {job.workdir}")
                    started = job.start_process(get_thread_limits(max_workers))
                    running[executor.submit(started.process.wait)] = started
                exited, _ = futures.wait(running, _SIGNAL_CHECK_SECONDS, futures.FIRST_COMPLETED)
                for future in exited:
                    job, _, log_path = running.pop(future)
                    if not job.record_completion(future.result()):
                        _log_status(f"Failed: see {log_path}.")
                        all_succeeded = False
        finally:
            _stop_jobs(running)
    return all_succeeded


def _stop_jobs(running: Mapping[futures.Future[int], RunningJob]) -> None:
    for started in running.values():
        started.request_stop()
    for future, started in running.items():
        if (status := future.result()) not in _SAVED_EXIT_STATUSES:
            _log_status(f"{started.job.workdir} exited with status {status}, without saving.")


def _read_flags(path: Path) -> list[str] | None:
    """Returns a completion marker's effective flags, or None if `path` is not a marker."""
    try:
        flags = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    is_marker = isinstance(flags, list) and all(isinstance(flag, str) for flag in flags)
    return flags if is_marker else None


def _log_status(text: str) -> None:
    print(text, file=sys.stderr)
