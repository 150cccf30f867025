"""Times a few training steps of a config, and the Inception network, on this machine."""

import math
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayesgan_tf import config
from bayesgan_tf.experiments.requirements import check_source, get_source_name

# Random images replace the benchmarks, which may be missing or take an hour to decode. The
# config's `load_data.image_size` still applies to them.
_BENCHMARK_SOURCES = "cifar10", "svhn_cropped", "imagenet2012"
_IMAGE_SHAPE, _IMAGE_COUNT, _CLASS_COUNT = (32, 32, 3), 1000, 10

_STEPS_PER_CALL = 8  # Includes one update of the Kronecker factors, at their default interval.
_MIN_SECONDS = 0.5
_SLOW_STEP_SECONDS = 2.0  # A slower step is timed once.


class TrainingTime(NamedTuple):
    """The seconds that a config takes to build and compile its model, and to take one step."""

    startup_seconds: float
    seconds_per_step: float


def time_training(gin_files: Sequence[str], gin_params: Sequence[str]) -> TrainingTime:
    """Writes no run directory, and downloads nothing.

    Raises:
        FileNotFoundError: If the source is missing, and random images cannot replace it.
    """
    from bayesgan_tf.training.workers import choose_strategy

    # The validation split does not affect a step, and may be larger than the random images.
    gin_params = [*gin_params, "load_data.validation_size = 0"]
    with tempfile.TemporaryDirectory() as directory:
        config.parse_config(gin_files, gin_params)
        if get_source_name() in _BENCHMARK_SOURCES:
            bindings = _write_random_images(Path(directory, "images.npz"))
            config.parse_config(gin_files, gin_params, run_defaults=bindings)
        if not check_source(source := get_source_name()).is_present:
            raise FileNotFoundError(f"The source {source!r} is missing.")
        config.load_dataset()
        start_time = time.perf_counter()
        experiment = config.create_run(strategy=choose_strategy("auto")).experiment
        batches = iter(experiment.create_batches())

        def run_steps(count: int) -> float:
            return float(experiment.model.run_steps(batches, count)["loss"])  # Waits for a GPU.

        run_steps(1)
        startup_seconds = time.perf_counter() - start_time
        seconds = _time_calls(lambda: run_steps(1), min_seconds=0)
        if seconds < _SLOW_STEP_SECONDS:
            seconds = _time_calls(lambda: run_steps(_STEPS_PER_CALL)) / _STEPS_PER_CALL
    return TrainingTime(startup_seconds, seconds)


def time_inception(name: str) -> float:
    """Loads the network as a run does, downloading it if needed, and returns seconds per image."""
    from bayesgan_tf.data import Dataset, ImageCodec, Split
    from bayesgan_tf.scoring.images import ImageScorer, Scoring

    split = Split(np.zeros([1, *_IMAGE_SHAPE], np.uint8), np.zeros(1), ImageCodec(_IMAGE_SHAPE))
    scorer = ImageScorer(Scoring(name), Dataset(split, None, ()))
    images = np.zeros([scorer.batch_size, *_IMAGE_SHAPE], np.float32)
    scorer.inception(images)
    return _time_calls(lambda: scorer.inception(images)) / len(images)


def _time_calls(function: Callable[[], object], min_seconds: float = _MIN_SECONDS) -> float:
    """Returns the mean seconds of a call, over at least one call and `min_seconds`."""
    start_time, call_count, seconds = time.perf_counter(), 0, -math.inf
    while seconds < min_seconds:
        function()
        call_count, seconds = call_count + 1, time.perf_counter() - start_time
    return seconds / call_count


def _write_random_images(path: Path) -> str:
    """Returns the bindings that select them."""
    images = np.random.default_rng(0).integers(0, 256, [_IMAGE_COUNT, *_IMAGE_SHAPE], np.uint8)
    np.savez(path, x=images, y=np.arange(_IMAGE_COUNT) % _CLASS_COUNT)
    return f"load_data.source = {str(path)!r}\nload_data.classes = None"
