"""Measures FHMCKernel, on its defaults, against known answers and against tuned peers.

    pip install ".[benchmarks]"
    python benchmarks/exact_sampler.py [NAME ...] [--tuning_seconds=30] [--no_peers]

It prints one table row for each target. Seconds cover the search, the warm-up and the draws;
tracing and compiling are reported separately.
"""

import argparse
import functools
import itertools
import os
import random
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import bayesgan_tf  # Enables oneDNN, which must precede TensorFlow's import.

# isort: split
import arviz
import numpy as np
import peer_samplers as peers
import tensorflow as tf
import tensorflow_probability as tfp
from targets import FAILURE_TARGETS, HELD_OUT_TARGETS, TENSORFLOW, TUNING_TARGETS, Target

NUM_CHAINS, NUM_SEEDS, NUM_PEER_SEEDS = 64, 10, 4


def create_fhmc(target: Target):
    @tf.function(jit_compile=True, autograph=False)
    def run_sampler(start, seed):
        kernel = bayesgan_tf.FHMCKernel(functools.partial(target.log_prob, xp=TENSORFLOW))
        steps = peers.NUM_STEPS
        return tfp.mcmc.sample_chain(steps, start, None, kernel, steps, trace_fn=None, seed=seed)

    return lambda start, seed: run_sampler(tf.constant(start), tf.constant([seed, 1])).numpy()


def measure_sampler(
    sampler, target: Target, start: str, seeds, compute_score, **settings
) -> np.ndarray:
    """Returns each seed's score, and each one's seconds."""
    rows = []
    for seed in seeds:
        # NUTS compiles again for each new start, so unimodal targets keep theirs.
        chains = target.create_initial_state(
            start, NUM_CHAINS, seed if len(target.weights) > 1 else 0
        )
        start_time = time.perf_counter()
        draws = sampler(chains, seed, **settings)
        seconds = time.perf_counter() - start_time
        rows.append((compute_score(draws), seconds))
    return np.transpose(rows)


def compute_cost(errors: np.ndarray, seconds: np.ndarray) -> float:
    """Squared error times seconds, which does not depend on the length of an unbiased run."""
    return np.mean(errors**2) * np.min(seconds)


def tune_and_measure(run_trial, grid: dict, budget: float) -> np.ndarray:
    """Tries the grid in random order for `budget` seconds, then runs the best on new seeds."""
    candidates = [
        dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())
    ]
    random.Random(0).shuffle(candidates)
    costs, elapsed = [], 0.0
    for settings in candidates:
        errors, seconds = run_trial([100, 101], **settings)
        costs.append((compute_cost(errors, seconds), settings))
        if (elapsed := elapsed + 2 * seconds.min()) > budget and len(costs) >= 3:
            break
    best = min(costs, key=lambda pair: pair[0])[1]
    print(f"    best of {len(costs)}: {best}")
    return run_trial(range(NUM_PEER_SEEDS), **best)


def benchmark_multimodal(target: Target, budget: float | None) -> list[str]:
    starts = ["every mode"] if target.size > 20 else ["dispersed", "one mode"]

    def create_trial(sampler, start=starts[0]):
        return functools.partial(
            measure_sampler, sampler, target, start, compute_score=target.compute_total_variation
        )

    sampler = create_fhmc(target)
    # Each start has its own seeds, since chains that find the same modes then take the same steps.
    runs = [
        create_trial(sampler, s)(range(i * NUM_SEEDS, (i + 1) * NUM_SEEDS))
        for i, s in enumerate(starts)
    ]
    errors, seconds = runs[0]
    cells = [" / ".join(f"{run[0].max():.3f}" for run in runs), f"{seconds.min():.2f}"]
    cells.append(f"{seconds[0] - seconds.min():.0f}")
    if budget is None:
        return cells
    results = [
        tune_and_measure(
            create_trial(peers.create_replica_exchange(target)), peers.REPLICA_GRID, budget
        ),
        tune_and_measure(create_trial(peers.create_tempered_smc(target)), peers.SMC_GRID, budget),
    ]
    cells += [f"{np.mean(e**2) ** 0.5:.3f} in {s.min():.2f} s" for e, s in results]
    return [
        *cells,
        *(f"{compute_cost(*result) / compute_cost(errors, seconds):,.0f}x" for result in results),
    ]


def benchmark_unimodal(target: Target, with_peers: bool) -> list[str]:
    def compute_min_ess(draws: np.ndarray) -> float:
        """Over each coordinate and its squared deviation, so that antithetic steps gain nothing."""
        values = np.concatenate([draws, (draws - draws.mean((0, 1))) ** 2], axis=-1)
        return min(arviz.ess(column, method="bulk") for column in values.T)

    cells, rates = [], []
    for create_sampler in [create_fhmc, peers.create_windowed_nuts][: 1 + with_peers]:
        ess, seconds = measure_sampler(
            create_sampler(target), target, "dispersed", range(3), compute_min_ess
        )
        cells += [
            f"{ess.mean():,.0f} in {seconds.min():.2f} s",
            f"{seconds[0] - seconds.min():.0f}",
        ]
        rates.append(ess.mean() / seconds.min())
    return [*cells, f"{rates[0] / rates[-1]:.1f}x"]


def main() -> None:
    targets = TUNING_TARGETS | HELD_OUT_TARGETS | FAILURE_TARGETS
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(targets), help=", ".join(targets))
    parser.add_argument("--tuning_seconds", type=float, default=30, help="for each peer and target")
    parser.add_argument("--no_peers", action="store_true")
    options = parser.parse_args()
    print("Multimodal: maximum error, seconds, compiling, replica exchange, SMC, both cost ratios.")
    print("Unimodal: minimum ESS and compiling, the same for NUTS, the ESS per second ratio.")
    for name in options.names:
        target, with_peers = targets[name](), not options.no_peers and name not in FAILURE_TARGETS
        if len(target.weights) == 1:
            cells = benchmark_unimodal(target, with_peers)
        else:
            cells = benchmark_multimodal(target, options.tuning_seconds if with_peers else None)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
