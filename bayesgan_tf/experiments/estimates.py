"""Estimates a sweep's duration from the work that remains and from measured rates."""

from collections.abc import Collection, Mapping, Sequence

from bayesgan_tf.experiments.requirements import Requirements
from bayesgan_tf.experiments.studies import METHODS, Run, get_batches_per_step
from bayesgan_tf.experiments.timing import TrainingTime

_TIMING_ORDER = list(reversed(METHODS))  # F-HMC, and then the other ensembles.


def choose_timed_runs(runs: Collection[Run]) -> dict[Run, Run]:
    """Maps each run to the one that is timed for it: F-HMC, if selected, with the same networks.

    Timing every method and variant would take minutes, most of them to build the graphs.
    """

    def get_network_key(run: Run) -> tuple[str, ...]:
        dimension = run.setting.partition(",")[0] if run.study == "synthetic" else ""
        return run.study, run.data, dimension

    timed_runs: dict[tuple[str, ...], Run] = {}
    for run in sorted(runs, key=lambda run: (_TIMING_ORDER.index(run.method), bool(run.variant))):
        timed_runs.setdefault(get_network_key(run), run)
    return {run: timed_runs[get_network_key(run)] for run in runs}


def estimate_run_seconds(
    requirements: Mapping[Run, Requirements],
    training_times: Mapping[Run, TrainingTime],
    seconds_per_image: float,
) -> dict[Run, float]:
    """Assumes that a batch takes as long as in the timed run, and omits runs that have none.

    Args:
        requirements: The work that remains of each run, in the order in which they start.
        training_times: The timings of the runs that `choose_timed_runs` chooses from those.
        seconds_per_image: The Inception network's. It processes each set's real images once.
    """
    estimates, cached_features = {}, set()
    for run, timed_run in choose_timed_runs(requirements).items():
        if timed_run not in training_times:
            continue
        source, step_count, image_count, real_count = requirements[run]
        if (source, real_count) not in cached_features:
            cached_features.add((source, real_count))
            image_count += real_count
        startup_seconds, seconds_per_step = training_times[timed_run]
        seconds_per_step *= get_batches_per_step(run.method) / get_batches_per_step(
            timed_run.method
        )
        estimates[run] = (
            startup_seconds + step_count * seconds_per_step + image_count * seconds_per_image
        )
    return estimates


def compute_makespan(job_seconds: Sequence[float], worker_count: int) -> float:
    """The seconds until the last job ends, if each starts in order on the first idle worker.

    >>> compute_makespan([10, 1, 1, 3], 2)
    10.0
    """
    end_times = [0.0] * worker_count
    for seconds in job_seconds:
        end_times[end_times.index(min(end_times))] += seconds
    return max(end_times)


def format_duration(seconds: float) -> str:
    """Formats `seconds` in the largest unit of which it has at least two.

    >>> format_duration(45), format_duration(5400), format_duration(2e5)
    ('45 seconds', '90 minutes', '2.3 days')
    """
    for unit, unit_seconds in ("days", 86_400), ("hours", 3600), ("minutes", 60):
        if (count := seconds / unit_seconds) >= 2:
            return f"{count:,.{int(count < 10)}f} {unit}"
    return f"{seconds:.0f} seconds"
