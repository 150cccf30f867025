"""Prints the data that a sweep needs and its estimated time, before it trains.

The checks run in child processes with the jobs' thread limits, so that the timings apply to the
jobs, and so that the sweep's own process holds no GPU memory.
"""

import collections
import contextlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent import futures
from typing import Any

from bayesgan_tf.allocator import retain_freed_memory
from bayesgan_tf.experiments import estimates, timing
from bayesgan_tf.experiments.jobs import Job, TrainingJob, get_thread_limits, interrupt_on_sigterm
from bayesgan_tf.experiments.requirements import Requirements, check_source, read_requirements
from bayesgan_tf.experiments.studies import Run
from bayesgan_tf.runtime import enable_gpu_memory_growth

_CONFIG_ERRORS = ValueError, TypeError, OSError, SyntaxError, ImportError


def run_preflight(
    studies: Mapping[str, Mapping[Job, Run | None]],
    inception: str,
    worker_count: int,
    should_estimate: bool,
) -> None:
    """Reports on each study's incomplete jobs. Each has its training run, or None.

    Raises:
        OSError: If a config is invalid, or a job needs an Inception network that cannot be loaded.
    """
    jobs = {
        run: job
        for study_jobs in studies.values()
        for job, run in study_jobs.items()
        if run and isinstance(job, TrainingJob)
    }
    if not jobs:
        return
    with _create_executor(worker_count) as executor:
        requirements = _submit_call(executor, _read_all_requirements, jobs).result()
        _print_sources(executor, requirements.values())
        seconds_per_image = 0.0
        if run_count := sum(job.required_score == "fid" for job in jobs.values()):
            seconds_per_image = _check_inception(executor, inception, run_count)
        if should_estimate:
            training_times = _time_runs(executor, jobs)
            seconds = estimates.estimate_run_seconds(
                requirements, training_times, seconds_per_image
            )
            # Concurrent jobs split the processor's cores, but they share one accelerator.
            has_accelerator = _submit_call(executor, _has_accelerator).result()
            _print_estimate(studies, seconds, 1 if has_accelerator else worker_count)


def _print_sources(executor: futures.Executor, requirements: Iterable[Requirements]) -> None:
    print("Data:")
    for source, run_count in collections.Counter(item.source for item in requirements).items():
        description = _submit_call(executor, check_source, source).result().description
        label = f"{source.removeprefix('@')}, {_format_run_count(run_count)}"
        print(f"  {label}: {description}", flush=True)


def _check_inception(executor: futures.Executor, name: str, run_count: int) -> float:
    """Prints whether the network loads, and returns its seconds per image."""
    print(f"  --inception={name}, {_format_run_count(run_count)}: ", end="", flush=True)
    future = _submit_call(executor, timing.time_inception, name)
    print("MISSING" if future.exception() else "present", flush=True)
    return future.result()


def _time_runs(
    executor: futures.Executor, jobs: Mapping[Run, TrainingJob]
) -> dict[Run, timing.TrainingTime]:
    """Reports and omits a run that fails, since a failed job stops no other."""
    pending = {
        run: _submit_call(executor, timing.time_training, jobs[run].gin_files, jobs[run].gin_params)
        for run in dict.fromkeys(estimates.choose_timed_runs(jobs).values())
    }
    print(f"Timing a few steps of {_format_run_count(len(pending))}.", file=sys.stderr)
    training_times = {}
    for run, future in pending.items():
        try:
            training_times[run] = future.result()
        except OSError as error:
            print(f"Cannot time {run.name}: {error}", file=sys.stderr)
    return training_times


def _print_estimate(
    studies: Mapping[str, Mapping[Job, Run | None]],
    run_seconds: Mapping[Run, float],
    parallel_count: int,
) -> None:
    """A job that several studies share counts in the first."""

    def print_line(label: str, runs: Collection[Run | None]) -> None:
        seconds = [run_seconds[run] for run in runs if run and run in run_seconds]
        duration = estimates.format_duration(estimates.compute_makespan(seconds, parallel_count))
        if untimed_count := len(runs) - len(seconds):
            duration = f"{duration}, plus {untimed_count:,} not timed" if seconds else "not timed"
        print(f"  {label}, {_format_run_count(len(runs))}: {duration}", flush=True)

    print("Estimated time:")
    counted: dict[Job, Run | None] = {}
    for study, jobs in studies.items():
        if runs := [run for job, run in jobs.items() if job not in counted]:
            print_line(study, runs)
        counted |= jobs
    print_line("total", counted.values())


def _format_run_count(count: int) -> str:
    return f"{count:,} run{'s' * (count != 1)}"


@contextlib.contextmanager
def _create_executor(worker_count: int) -> Iterator[futures.Executor]:
    """Yields new processes, and terminates them on exit, even during a call."""
    other_children = set(multiprocessing.active_children())
    executor = futures.ProcessPoolExecutor(
        worker_count,
        multiprocessing.get_context("spawn"),
        _initialize_worker,
        (get_thread_limits(worker_count),),
    )
    with interrupt_on_sigterm(), executor:
        try:
            yield executor
        except futures.BrokenExecutor as error:
            raise OSError(
                "The process that checks the configs was killed, possibly for lack of memory. "
                "Lower --jobs, or pass --skip_estimate."
            ) from error
        finally:
            for process in set(multiprocessing.active_children()) - other_children:
                process.terminate()


def _initialize_worker(thread_limits: Mapping[str, str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent terminates it on Ctrl-C.
    os.environ.update(thread_limits)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    retain_freed_memory()
    enable_gpu_memory_growth()
    with open(os.devnull, "w") as null_device:  # No log level disables some of TensorFlow's output.
        os.dup2(null_device.fileno(), 2)


def _submit_call[T](
    executor: futures.Executor, function: Callable[..., T], *arguments: Any
) -> futures.Future[T]:
    return executor.submit(_convert_errors, function, *arguments)


def _convert_errors[T](function: Callable[..., T], *arguments: Any) -> T:
    """Raises each expected error as a plain `OSError`, since gin's cannot be pickled."""
    import tensorflow as tf

    try:
        return function(*arguments)
    except (*_CONFIG_ERRORS, tf.errors.OpError) as error:
        message = str(error).split("\n  In call to configurable")[0]
        raise OSError(" ".join(message.split())) from None


def _read_all_requirements(jobs: Mapping[Run, TrainingJob]) -> dict[Run, Requirements]:
    return {run: read_requirements(job) for run, job in jobs.items()}


def _has_accelerator() -> bool:
    from bayesgan_tf.models.devices import has_accelerator

    return has_accelerator()
