"""Trains and scores the programs of `export_training.py` on a GPU, several at a time.

    python benchmarks/gpu_training.py DIRECTORY RUN [RUN ...]

A run is a program's name and any fields of `Run`, such as `fhmc,steps=20000,scale=2,seed=1`. Each
result is appended to DIRECTORY/results.jsonl, and a finished run is not repeated. It needs JAX,
PyTorch and timm. It has been checked on a CPU only.
"""

import argparse
import ast
import dataclasses
import functools
import json
import math
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gpu_programs import Executor
from gpu_step import initialize_weights

STEPS_PER_CALL, OUTPUT_BATCH_SIZE, VALIDATION_SIZE = 100, 500, 5000
REGION_WEIGHTS = "generator/members/mixture.weights"

type State = dict[str, Any]
type Scores = dict[str, Any]


class Settings(NamedTuple):
    """A run's changes to the config's samplers. `time_scale` speeds up the step size's decay."""

    step_size_scale: Any
    time_scale: Any
    temperature_scale: Any
    memory_scale: Any
    cross_mode_delay: Any


@dataclasses.dataclass(frozen=True)
class Run:
    """One training run.

    Attributes:
        name: The exported program.
        steps: The schedule's length, a multiple of 100. By default, the config's.
        scale: Multiplies the step sizes.
        temperature_scale: Multiplies the temperature.
        memory_scale: Multiplies the averaging window.
        cross_mode: False disables the cross-mode move.
        seed: Determines the initial weights, the labels, the batches and the noise.
        validate: Whether 5,000 held-out training images score the run.
        score_at: Earlier steps at which to score the run too.
        sample_counts: The numbers of samples, and of real images, for each final FID, if any.
        score_last_sample: Whether to score the chains' last positions too.
    """

    name: str
    steps: int | None = None
    scale: float = 1
    temperature_scale: float = 1
    memory_scale: float = 1
    cross_mode: bool = True
    seed: int = 0
    validate: bool = False
    score_at: Sequence[int] = ()
    sample_counts: Sequence[int] = (10_000,)
    score_last_sample: bool = False


@functools.cache
def load_data(directory: Path) -> dict[str, np.ndarray]:
    return dict(np.load(directory / "cifar10.npz"))


def split_rows(row_count: int, validate: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows to train on and the rows to compare samples with, as the package does."""
    order = np.random.RandomState(0).permutation(row_count)
    return (order[VALIDATION_SIZE:], order[:VALIDATION_SIZE]) if validate else (order, order)


@functools.cache
def create_scorer(directory: Path, validate: bool, count: int, weights_path: str | None) -> Any:
    from gpu_scoring import Scorer

    data = load_data(directory)
    rows = split_rows(len(data["y"]), validate)[1][:count]
    return Scorer(data["x"][rows], data["y"][rows], weights_path)


def score_images(images: np.ndarray, *scorer_arguments: Any) -> Scores:
    return create_scorer(*scorer_arguments).score_images(images)


class Study:
    """Shares the compiled programs and one scoring process among concurrent runs."""

    def __init__(self, directory: Path, weights_path: str | None) -> None:
        self.directory, self.weights_path = directory, weights_path
        self.results_path = directory / "results.jsonl"
        self.scoring = ProcessPoolExecutor(1, get_context("spawn"))
        self._compiler, self._compiling = Executor(), ThreadPoolExecutor(os.cpu_count())
        self._executables: dict[str, Future[bytes]] = {}
        self._thread_state = threading.local()

    def start_compiling(self, name: str) -> None:
        for path in self.directory.glob(f"{name}.*.xz"):
            if path.stem not in self._executables:
                future = self._compiling.submit(self._compiler.compile_program, path)
                self._executables[path.stem] = future

    def is_finished(self, run: Run) -> bool:
        lines = self.results_path.read_text().splitlines() if self.results_path.exists() else []
        fields = json.loads(json.dumps(vars(run)))
        return any(json.loads(line)["run"] == fields for line in lines)

    def execute_run(self, run: Run) -> Scores:
        """Appends a row to results.jsonl, and returns it."""
        if not hasattr(self._thread_state, "executor"):
            self._thread_state.executor = Executor()
        result = Job(self, run, self._thread_state.executor).train_and_score()
        with self.results_path.open("a") as file:
            file.write(json.dumps(result) + "\n")
        return result

    def get_executable(self, name: str) -> bytes:
        return self._executables[name].result()


class Job:
    """One run on one executor."""

    def __init__(self, study: Study, run: Run, executor: Executor) -> None:
        self.study, self.run, self.executor = study, run, executor
        self.config = json.loads((study.directory / f"{run.name}.json").read_text())
        self.data = load_data(study.directory)
        self.steps = run.steps or self.config["steps"]
        rows = split_rows(len(self.data["y"]), run.validate)[0]
        self.rows = rows[: self.config["example_count"]]

    def train_and_score(self) -> Scores:
        result: Scores = {"run": vars(self.run), "steps": self.steps, "curve": {}}
        for step, state in self.train_state():
            if step in self.run.score_at:
                result["curve"][step] = self.score_state(state, self.run.sample_counts[:1])
        if self.run.score_last_sample:
            result["last_sample"] = self.score_state(
                select_last_sample(state), self.run.sample_counts[:1]
            )
        result |= self.score_state(state, self.run.sample_counts)
        if REGION_WEIGHTS in state:
            result["region_weights"] = np.asarray(state[REGION_WEIGHTS], float).round(3).tolist()
        return result

    def create_initial_state(self) -> State:
        arrays = np.load(self.study.directory / f"{self.run.name}.npz")
        return dict(zip(arrays, initialize_weights(arrays, self.run.seed), strict=True))

    def train_state(self) -> Iterator[tuple[int, State]]:
        """Yields the step and the state after each call of the training program."""
        run, state, put_arrays = self.run, self.create_initial_state(), self.executor.put_arrays
        settings = Settings(
            run.scale, self.config["steps"] / self.steps, run.temperature_scale, run.memory_scale,
            0 if run.cross_mode else self.steps,
        )  # fmt: skip
        inputs = [np.int64(run.seed), np.float32(settings), self.data["x"], self.data["y"]]
        values, inputs = put_arrays(([*state.values()], inputs))
        program = self._load_program("train")
        for index, rows in enumerate(self.create_batch_rows(), 1):
            values = program.execute([*values, *inputs, put_arrays(rows)])
            yield index * STEPS_PER_CALL, dict(zip(state, values, strict=True))

    def create_batch_rows(self) -> np.ndarray:
        """Returns the real rows and the labeled rows, `[calls, STEPS_PER_CALL, 2, batch_size]`."""
        random, batch_size = np.random.default_rng(self.run.seed), self.config["batch_size"]
        labeled = rows = random.permutation(self.rows)
        if 0 < (count := self.config["label_count"]) < len(rows):
            labeled = np.ravel([rows[self.data["y"][rows] == k][: count // 10] for k in range(10)])
        size = self.steps * batch_size
        streams = [
            np.ravel([random.permutation(pool) for _ in range(size // len(pool) + 1)])[:size]
            for pool in (rows, labeled)
        ]
        return np.int32(streams).reshape(2, -1, STEPS_PER_CALL, batch_size).transpose(1, 2, 0, 3)

    def score_state(self, state: State, sample_counts: Sequence[int]) -> Scores:
        scores = self.score_classifier(state) if self.config["is_classifier"] else {}
        if not sample_counts:
            return scores
        images = self.generate_images(state, max(sample_counts))
        for count in sample_counts:
            arguments = self.study.directory, self.run.validate, count, self.study.weights_path
            values = self.study.scoring.submit(score_images, images[:count], *arguments).result()
            scores |= {f"{name}_{count}": value for name, value in values.items()}
        return scores

    def generate_images(self, state: State, count: int) -> np.ndarray:
        """Conditional generators' images cycle through the classes."""
        random, weights = np.random.default_rng(self.run.seed), np.asarray(state[REGION_WEIGHTS])
        latents = random.standard_normal((count, self.config["latent_size"]), np.float32)
        regions = random.choice(len(weights), count, p=weights / weights.sum()).astype(np.int32)
        return self.compute_outputs(
            "generate", state, latents, regions, np.int32(range(count)) % 10
        )

    def score_classifier(self, state: State) -> Scores:
        x, y = self.data["x_test"], self.data["y_test"]
        if self.run.validate:
            x, y = (self.data[key][split_rows(len(self.data["y"]), True)[1]] for key in "xy")
        probabilities = self.compute_outputs("classify", state, x)
        confidences, is_correct = probabilities.max(-1), probabilities.argmax(-1) == y
        gaps = np.bincount(np.minimum(15 * confidences, 14).astype(int), confidences - is_correct)
        return {
            "error": float(100 - 100 * is_correct.mean()),
            "nll": float(-np.log(probabilities[np.arange(len(y)), y]).mean()),
            "calibration_error": float(np.abs(gaps).sum() / len(y)),
        }

    def compute_outputs(self, kind: str, state: State, *inputs: np.ndarray) -> np.ndarray:
        program, count = self._load_program(kind), len(inputs[0])
        shape = math.ceil(count / OUTPUT_BATCH_SIZE), OUTPUT_BATCH_SIZE
        batches = zip(*(np.resize(x, (*shape, *x.shape[1:])) for x in inputs), strict=True)
        outputs = [
            program.execute([*state.values(), *self.executor.put_arrays(batch)])[0]
            for batch in batches
        ]
        return np.concatenate(outputs)[:count]

    def _load_program(self, kind: str) -> Any:
        return self.executor.load_program(self.study.get_executable(f"{self.run.name}.{kind}"))


def select_last_sample(state: State) -> State:
    """Replaces each region's mean network with its chain's last position."""
    sources = (key.replace("mixture.means", "position").replace("mean_buf", "buf") for key in state)
    last = dict(zip(state, map(state.get, sources), strict=True))
    return last | {key: 0 * state[key] for key in state if key.endswith("mixture.covariances")}


def parse_run(text: str) -> Run:
    name, _, fields = text.partition(",")
    keywords = ast.parse(f"dict({fields})", mode="eval").body.keywords
    return Run(name, **{keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("runs", nargs="+", type=parse_run)
    parser.add_argument("--jobs", type=int, default=8, help="the number of concurrent runs")
    parser.add_argument("--weights", help="a local copy of timm's inception_v3.tv_in1k")
    options = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    study = Study(options.directory, options.weights)
    runs = [run for run in options.runs if not study.is_finished(run)]
    for run in runs:
        study.start_compiling(run.name)
    with study.scoring, ThreadPoolExecutor(options.jobs) as pool:
        for run, future in [(run, pool.submit(study.execute_run, run)) for run in runs]:
            print(run, future.exception() or "finished", flush=True)


if __name__ == "__main__":
    main()
