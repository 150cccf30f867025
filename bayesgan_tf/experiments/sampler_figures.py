"""Draws the paper's Figures 2 and 3, with F-HMC beside a tuned SGHMC.

    python -m bayesgan_tf.experiments.sampler_figures [OUTPUT_DIRECTORY]

F-HMC runs on its defaults. SGHMC gets exact gradients, as many of them as F-HMC's chains use, and
the best of a grid of step sizes and frictions, chosen on another seed.
"""

import argparse
import functools
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from matplotlib.figure import Figure
from scipy import stats

from bayesgan_tf.experiments.artifacts import write_figure
from bayesgan_tf.mcmc import FHMCKernel, SGHMCKernel
from bayesgan_tf.mcmc.targets import Target

FRICTIONS = 0.01, 0.05, 0.25
STEP_SIZES = np.geomspace(1e-4, 0.1, 7, dtype=np.float32)
_EXTENT, _BIN_COUNT = 4.0, 40


def compute_log_density(index: int, z: tf.Tensor) -> tf.Tensor:
    """The log density of test energy `index`, from 1 to 4, of Rezende and Mohamed (2015).

    The last three do not decay along the first axis, so a quadratic penalty beyond the plot's
    edge is added.
    """
    x, y = z[..., 0], z[..., 1]

    def mix_gaussians(*offsets_and_widths: tuple[tf.Tensor, float]) -> tf.Tensor:
        return tf.reduce_logsumexp(
            [-0.5 * (offset / width) ** 2 for offset, width in offsets_and_widths], 0
        )

    if index == 1:
        return mix_gaussians((tf.norm(z, axis=-1) - 2, 0.4)) + mix_gaussians(
            (x - 2, 0.6), (x + 2, 0.6)
        )
    sine_residual = y - tf.sin(math.pi * x / 2)
    gaussian_offset, sigmoid_offset = (
        3 * tf.exp(-0.5 * ((x - 1) / 0.6) ** 2),
        3 * tf.sigmoid((x - 1) / 0.3),
    )
    branches = {
        2: [(sine_residual, 0.4)],
        3: [(sine_residual, 0.35), (sine_residual + gaussian_offset, 0.35)],
        4: [(sine_residual, 0.4), (sine_residual + sigmoid_offset, 0.35)],
    }
    return mix_gaussians(*branches[index]) + mix_gaussians((tf.nn.relu(tf.abs(x) - _EXTENT), 0.2))


def compare_samplers(
    target: Target, start: tf.Tensor, steps: int, compute_loss: Callable[[np.ndarray], float]
) -> tuple[dict[str, np.ndarray], int]:
    """Returns each sampler's draws, and the number of gradients that each evaluates per draw."""

    def run_chain(
        kernel: tfp.mcmc.TransitionKernel, seed: tf.Tensor, stride: int = 1, **options: object
    ) -> tf.Tensor:
        return tfp.mcmc.sample_chain(
            steps, start, None, kernel, steps * stride, stride - 1, seed=seed, **options
        )

    compile_with_xla = functools.partial(tf.function, jit_compile=True, autograph=False)
    seed, tuning_seed = tf.constant([0, 0]), tf.constant([0, 1])
    fhmc_draws, leapfrog_counts = compile_with_xla(
        lambda: run_chain(
            FHMCKernel(target, num_adaptation_steps=steps),
            seed,
            trace_fn=lambda _, results: results.num_leapfrog_steps,
        )
    )()
    stride = math.ceil(np.mean(leapfrog_counts) + 1)  # The cross-mode move takes one more.

    @compile_with_xla
    def run_sghmc(step_size: tf.Tensor, friction: float, seed: tf.Tensor) -> tf.Tensor:
        return run_chain(SGHMCKernel(target, step_size, friction), seed, stride, trace_fn=None)

    def compute_tuning_loss(settings: tuple[tf.Tensor, float]) -> float:
        draws = run_sghmc(*settings, tuning_seed).numpy()
        return compute_loss(draws) if np.abs(draws).max() < 1e3 else math.inf

    best = min(
        ((tf.constant(size), friction) for friction in FRICTIONS for size in STEP_SIZES),
        key=compute_tuning_loss,
    )
    print(
        f"SGHMC: step size {float(best[0]):.2g}, friction {best[1]}, {stride} gradients per draw."
    )
    return {"F-HMC": fhmc_draws.numpy(), "SGHMC": run_sghmc(*best, seed).numpy()}, stride


def plot_histograms(steps: int) -> Figure:
    """Figure 2: histograms of the four potentials, with total variations from the exact ones."""
    figure = Figure(figsize=(7, 9.6), layout="constrained")
    edges = np.linspace(-_EXTENT, _EXTENT, _BIN_COUNT + 1)
    coordinates = (np.arange(4 * _BIN_COUNT, dtype=np.float32) + 0.5) * _EXTENT / (
        2 * _BIN_COUNT
    ) - _EXTENT
    points = tf.constant(np.stack(np.meshgrid(coordinates, coordinates, indexing="ij"), axis=-1))

    def compute_histogram(draws: np.ndarray) -> np.ndarray:
        counts = np.histogramdd(draws.reshape(-1, 2), bins=(edges, edges))[0]
        return counts / max(counts.sum(), 1)

    def compute_total_variation(exact: np.ndarray, draws: np.ndarray) -> float:
        return np.abs(compute_histogram(draws) - exact).sum() / 2

    for index, row in enumerate(figure.subplots(4, 3), start=1):
        target = functools.partial(compute_log_density, index)
        exact = np.exp(target(points)).reshape(_BIN_COUNT, 4, _BIN_COUNT, 4).sum(axis=(1, 3))
        exact /= exact.sum()
        start = tf.random.stateless_normal([16, 2], [index, 0])
        draws, _ = compare_samplers(
            target, start, steps, functools.partial(compute_total_variation, exact)
        )
        panels = {
            f"{name}, error {compute_total_variation(exact, chain):.3f}": compute_histogram(chain)
            for name, chain in draws.items()
        }
        for axes, (title, image) in zip(
            row, {f"Potential {index}": exact, **panels}.items(), strict=True
        ):
            axes.imshow(image.T, origin="lower", vmin=0, vmax=exact.max())
            axes.set(title=title, xticks=[], yticks=[])
    return figure


def plot_autocorrelation(steps: int) -> Figure:
    """Figure 3: autocorrelation on a rotated 100-D Gaussian, with deviations from 0.1 to 3."""
    deviations = np.geomspace(0.1, 3, 100)
    whitener = np.float32(stats.special_ortho_group.rvs(100, random_state=0) / deviations)

    def compute_moment_error(draws: np.ndarray) -> float:
        """Each chain's error in its means and variances, which includes bias and slow mixing."""
        whitened = draws @ whitener
        return np.mean(whitened.mean(axis=0) ** 2 + (np.mean(whitened**2, axis=0) - 1) ** 2 / 2)

    def compute_log_prob(x: tf.Tensor) -> tf.Tensor:
        return -0.5 * tf.reduce_sum(tf.square(x @ whitener), axis=-1)

    start = tf.random.stateless_normal([16, 100], [0, 0])
    draws, stride = compare_samplers(compute_log_prob, start, steps, compute_moment_error)
    figure = Figure(figsize=(6.5, 3.6), layout="constrained")
    axes = figure.add_subplot(
        xlabel=f"lag, in draws of {stride} gradients", ylabel="autocorrelation"
    )
    for name, chain in draws.items():
        correlations = tfp.stats.auto_correlation(chain, axis=0, max_lags=min(40, steps - 1))
        axes.plot(
            np.mean(correlations, axis=(1, 2)),
            label=f"{name}, moment error {compute_moment_error(chain):.4f}",
        )
    axes.axhline(0, color="0.8", zorder=0)
    axes.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output_directory", nargs="?", type=Path, default=Path("runs/figures"))
    parser.add_argument("--steps", type=int, default=1000, help="draws, and warm-up steps")
    options = parser.parse_args()
    options.output_directory.mkdir(parents=True, exist_ok=True)
    for name, plot_figure in (
        ("figure_2.png", plot_histograms),
        ("figure_3.png", plot_autocorrelation),
    ):
        path = write_figure(options.output_directory / name, plot_figure(options.steps))
        print(f"Wrote {path}.")


if __name__ == "__main__":
    main()
