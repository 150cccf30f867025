"""Times a whole training step at ProbGAN's sizes, beside a PyTorch step that does ProbGAN's work.

    pip install ".[benchmarks]"
    python benchmarks/training_step.py [--data=cifar10] [--rounds=10] [--precisions float32]
    python benchmarks/training_step.py --files cifar10_fhmc.gin small.gin

With `--files`, only that config's step is timed. Each implementation runs in a separate process,
to isolate its memory. Their rounds are interleaved, so that changes in load affect all equally.
"""

import argparse
import contextlib
import functools
import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import TYPE_CHECKING, NamedTuple

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from measurement import get_peak_gigabytes

import bayesgan_tf  # noqa: F401  Enables oneDNN, which must precede TensorFlow's import.
from bayesgan_tf.allocator import retain_freed_memory

if TYPE_CHECKING:
    from bayesgan_tf.training.experiment import Experiment

STEPS_PER_ROUND = 8  # Includes one update of the Kronecker factors.
MATRIX_SIZE = 2048
PRECISIONS = ("float32", "bfloat16")
DIAGONAL = "Sampler.preconditioner = None"
NO_WARMUP = "Sampler.num_warmup_steps = 0"  # Every timed step includes the cross-mode move.

type Step = Callable[[], object]
type Case = tuple[str, str]  # An implementation's name, and a precision.

_worker_step: Step


class Measurement(NamedTuple):
    """The median round's time per step, and the peak memory after half of the rounds and all."""

    seconds: float
    midpoint_gigabytes: float
    final_gigabytes: float

    def format_memory(self) -> str:
        return f"{self.midpoint_gigabytes:.2f} | {self.final_gigabytes:.2f}"


def count_step_flops() -> float:
    """The multiplications and additions in the convolutions and dense layers of our step."""
    real_count, generated_count = 64, 128
    generator = [
        100 * 4 * 4 * 512,
        4 * 4 * 16 * 512 * 256,
        8 * 8 * 16 * 256 * 128,
        16 * 16 * 16 * 128 * 3,
    ]
    discriminator = [
        16 * 16 * 25 * 3 * 128,
        8 * 8 * 25 * 128 * 256,
        4 * 4 * 25 * 256 * 512,
        8192 * 4,
    ]

    def count_with_gradients(layers: list[int]) -> int:
        """The forward pass and both gradients. The network's input needs no gradient."""
        return 3 * sum(layers) - layers[0]

    return 2.0 * (
        generated_count * count_with_gradients(generator)
        + (real_count + generated_count) * count_with_gradients(discriminator)
        + generated_count * sum(discriminator)
    )


def build_experiment(
    files: Sequence[str], precision: str, source: str | None, extra_bindings: Sequence[str] = ()
) -> "Experiment":
    """Binds `precision` for those of the config's networks that take it."""
    import gin

    from bayesgan_tf import config

    config.parse_config(files)
    settings = config.read_bindings(gin.config_str())
    bindings = [
        f"dcgan_{side}.precision = {precision!r}"
        for side in ("generator", "discriminator")
        if settings[f"Experiment.{side}"] == f"@dcgan_{side}"
    ]
    if not bindings and precision != "float32":
        raise ValueError(f"Only a DCGAN runs in {precision}. Pass --precisions float32.")
    if source is not None:
        bindings.append(f"load_data.source = {source!r}")
    config.parse_config(files, [*bindings, *extra_bindings])
    return config.create_experiment()


def create_training_step(
    files: Sequence[str], bindings: Sequence[str], source: str | None, precision: str
) -> Step:
    retain_freed_memory()  # As the command does.
    experiment = build_experiment(files, precision, source, [NO_WARMUP, *bindings])
    if "probgan_size.gin" in files and (shape := experiment.dataset.shape) != (32, 32, 3):
        raise ValueError(f"probgan_size.gin needs images of shape (32, 32, 3), not {shape}.")
    experiment.model.compile()
    batches = iter(experiment.create_batches())
    return lambda: float(experiment.model.run_steps(batches, 1)["loss"])


def create_peer_step(precision: str) -> Step:
    import probgan_step

    return probgan_step.create_step(autocast=precision == "bfloat16")


def create_matmul_step(precision: str) -> Step:
    import tensorflow as tf

    matrix = tf.cast(tf.random.normal([MATRIX_SIZE, MATRIX_SIZE]), precision)
    return functools.partial(tf.function(tf.matmul), matrix, matrix)


def initialize_worker(create_step: Callable[[str], Step], precision: str) -> None:
    global _worker_step
    _worker_step = create_step(precision)


def run_round() -> tuple[float, float]:
    """Returns the mean seconds of a step, and the process's peak memory in GB."""
    start_time = time.perf_counter()
    for _ in range(STEPS_PER_ROUND):
        _worker_step()
    return (time.perf_counter() - start_time) / STEPS_PER_ROUND, get_peak_gigabytes()


def measure_cases(
    factories: Mapping[Case, Callable[[str], Step]], round_count: int
) -> dict[Case, Measurement]:
    with contextlib.ExitStack() as stack:
        workers = {
            case: stack.enter_context(
                ProcessPoolExecutor(1, get_context("spawn"), initialize_worker, (factory, case[1]))
            )
            for case, factory in factories.items()
        }
        rounds = [
            {case: worker.submit(run_round).result() for case, worker in workers.items()}
            for _ in range(1 + round_count)
        ][1:]  # The first round compiles.
    measurements = {}
    for case in factories:
        durations, peaks = zip(*(results[case] for results in rounds), strict=True)
        median = statistics.median(durations)
        measurements[case] = Measurement(median, peaks[len(peaks) // 2], peaks[-1])
    return measurements


def benchmark_config(options: argparse.Namespace) -> None:
    factory = functools.partial(create_training_step, options.files, [], options.data)
    factories = {(" + ".join(options.files), p): factory for p in options.precisions}
    measurements = measure_cases(factories, options.rounds)
    print("| Step | Seconds | Peak GB, at the midpoint | At the end |\n|---|---|---|---|")
    for (name, precision), result in measurements.items():
        print(f"| {name}, {precision} | {result.seconds:.3f} | {result.format_memory()} |")


def benchmark_against_peer(options: argparse.Namespace) -> None:
    implementations = {"ProbGAN": create_peer_step, "matmul": create_matmul_step}
    for name, method, bindings in [
        ("Our F-HMC", "fhmc", []),
        ("Our F-HMC with a diagonal preconditioner", "fhmc", [DIAGONAL]),
        ("Our BayesGAN", "bayesgan", []),
    ]:
        files = [f"cifar10_{method}.gin", "probgan_size.gin"]
        implementations[name] = functools.partial(
            create_training_step, files, bindings, options.data
        )
    baseline = "ProbGAN", "float32"
    factories = {baseline: create_peer_step} | {
        (name, precision): factory
        for name, factory in implementations.items()
        for precision in options.precisions
    }
    measurements = measure_cases(factories, options.rounds)
    flop_rates = {
        precision: 2 * MATRIX_SIZE**3 / measurements.pop(("matmul", precision)).seconds
        for precision in dict.fromkeys(options.precisions)
    }
    flops = count_step_flops()
    print(
        "| Step | Seconds | Speed | Fraction of matmul rate | Peak GB, at the midpoint "
        "| At the end |\n|---|---|---|---|---|---|"
    )
    for (name, precision), result in measurements.items():
        speedup = measurements[baseline].seconds / result.seconds
        utilization = ""
        if name != "ProbGAN":
            utilization = f"{flops / result.seconds / flop_rates[precision]:.0%}"
        print(
            f"| {name}, {precision} | {result.seconds:.3f} | {speedup:.2f}x | {utilization} "
            f"| {result.format_memory()} |"
        )
    rates = ", ".join(f"{rate / 1e9:.0f} GFLOP/s in {name}" for name, rate in flop_rates.items())
    print(f"\nOur step is {flops / 1e9:.0f} GFLOP. Matrix products ran at {rates}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="overrides the config's load_data.source")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--files", nargs="+", help="the gin files of a step to time without a peer")
    options = parser.parse_args()
    if options.files:
        benchmark_config(options)
    else:
        benchmark_against_peer(options)


if __name__ == "__main__":
    main()
