"""Checks and times the steps of `export_step.py` on a GPU, beside ProbGAN's step in PyTorch.

    python benchmarks/gpu_step.py DIRECTORY

It needs JAX, whose runtime is the same XLA as TensorFlow's, and PyTorch.
"""

import lzma
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

ROUND_COUNT, STEPS_PER_ROUND = 7, 50
COMPARED_SUFFIXES = {"Log-likelihoods": "target_log_prob", "Squared gradients": "mean_square"}
_MAX_COMPARED_VALUES = 10_000

type Arrays = Mapping[str, Any]
type RoundRunner = Callable[[], None]


def initialize_weights(state: Arrays, seed: int = 0) -> list[np.ndarray]:
    """Replaces each NaN with a draw from a DCGAN's initializer."""

    def fill_array(value: np.ndarray) -> np.ndarray:
        # Arrays of one shape get the same draws, so a chain's averages start at its position.
        draws = np.random.default_rng([seed, *value.shape]).normal(0, 0.02, value.shape)
        return np.where(np.isnan(value), draws.astype(value.dtype), value)

    return list(map(fill_array, state.values()))


def subsample_state(state: Arrays) -> dict[str, np.ndarray]:
    """Evenly spaced values of the variables that are compared."""
    rows = {
        name: np.ravel(state[name])
        for name in state
        if name.endswith((*COMPARED_SUFFIXES.values(),))
    }
    return {name: row[:: 1 + row.size // _MAX_COMPARED_VALUES] for name, row in rows.items()}


def compute_max_errors(actual: Arrays, expected: Arrays) -> list[float]:
    """For each of `COMPARED_SUFFIXES`, the largest relative error of any chain's variable."""
    return [
        max(
            float(np.linalg.norm(actual[name] - row) / np.linalg.norm(row))
            for name, row in expected.items()
            if name.endswith(suffix)
        )
        for suffix in COMPARED_SUFFIXES.values()
    ]


def load_exported_step(path: Path) -> tuple[RoundRunner, list[float]]:
    """Returns a round of steps, and the first step's errors against TensorFlow on a CPU."""
    import jax
    from jax.extend.backend import get_compile_options

    jax.config.update("jax_enable_x64", True)
    arrays = np.load(path)
    initial_state, batch, expected = (
        {key.removeprefix(kind): arrays[key] for key in arrays if key.startswith(kind)}
        for kind in ("state/", "batch/", "expected/")
    )
    device, text = jax.devices()[0], lzma.decompress(path.with_suffix(".xz").read_bytes())
    program = device.client.compile_and_load(text.decode(), [device], get_compile_options(1, 1))
    state, rows = jax.device_put((initialize_weights(initial_state), list(batch.values())))
    state = program.execute(state + rows)
    errors = compute_max_errors(
        subsample_state(dict(zip(initial_state, state, strict=True))), expected
    )

    def run_round() -> None:
        for _ in range(STEPS_PER_ROUND):
            state[:] = program.execute(state + rows)
        jax.block_until_ready(state)

    return run_round, errors


def load_peer_step(autocast: bool) -> tuple[RoundRunner, list[float]]:
    import probgan_step
    import torch

    torch.set_default_device("cuda")
    torch.backends.cudnn.benchmark = True
    run_step = probgan_step.create_step(autocast)

    def run_round() -> None:
        for _ in range(STEPS_PER_ROUND):
            run_step()
        torch.cuda.synchronize()

    return run_round, []


def measure_milliseconds(run_round: RoundRunner) -> float:
    start_time = time.perf_counter()
    run_round()
    return 1000 * (time.perf_counter() - start_time) / STEPS_PER_ROUND


def main(directory: str) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    implementations = {
        "ProbGAN, float32": load_peer_step(False),
        "ProbGAN, bfloat16": load_peer_step(True),
    }
    implementations |= {
        path.stem: load_exported_step(path) for path in sorted(Path(directory).glob("*.npz"))
    }
    rounds = [
        {name: measure_milliseconds(run_round) for name, (run_round, _) in implementations.items()}
        for _ in range(1 + ROUND_COUNT)
    ][1:]  # The first round warms up.
    print(f"| Step | Milliseconds | {' | '.join(COMPARED_SUFFIXES)} |\n|---|---|---|---|")
    for name, (_, errors) in implementations.items():
        median = statistics.median(times[name] for times in rounds)
        print(f"| {name} | {median:.2f} | {' | '.join(f'{error:.1e}' for error in errors)} |")


if __name__ == "__main__":
    main(sys.argv[1])
