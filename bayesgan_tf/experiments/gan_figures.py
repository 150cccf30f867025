"""The paper's Figures 4 and 5, and FID against training time, from run directories."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from bayesgan_tf.experiments.results import RunResult, group_results
from bayesgan_tf.experiments.studies import METHODS
from bayesgan_tf.persistence.run_directory import RunDirectory

_SNAPSHOT_COUNT = 3
_SAMPLES_PATTERN = f"step_{'[0-9]' * 9}.png"


def plot_samples(results: Sequence[RunResult]) -> Figure:
    """Figure 4: samples and real data during training, for the first seed of the even clusters."""
    first_seed = [result for result in results if result.run.seed == results[0].run.seed]
    selected = [result for result in first_seed if "uneven" not in result.run.setting] or first_seed
    figure = Figure(figsize=(3.6 * _SNAPSHOT_COUNT, 3.1 * len(selected)), layout="constrained")
    rows = figure.subplots(len(selected), _SNAPSHOT_COUNT, squeeze=False)
    for (run, directory, _), row in zip(selected, rows, strict=True):
        paths = sorted(directory.samples_path.glob(_SAMPLES_PATTERN))
        for axes, index in zip(row, np.geomspace(1, len(paths), _SNAPSHOT_COUNT), strict=True):
            path = paths[round(index) - 1]
            step = int(path.stem.removeprefix("step_"))
            with Image.open(path) as image:
                axes.imshow(image)
            axes.set_title(f"{METHODS[run.method]}, {run.setting}, step {step:,}", size=10)
            axes.set_axis_off()
    return figure


def plot_divergences(results: Sequence[RunResult]) -> Figure:
    """Figure 5: the JS divergence at each step, as the median and the range over the seeds."""
    settings = group_results(results, lambda run: run.setting)
    figure = Figure(figsize=(3.2 * len(settings) + 0.5, 3.2), layout="constrained")
    panels = figure.subplots(1, len(settings), sharey=True, squeeze=False)[0]
    for (setting, group), axes in zip(settings.items(), panels, strict=True):
        for method, label in METHODS.items():
            directories = [directory for run, directory, _ in group if run.method == method]
            if curves := list(map(_read_divergences, directories)):
                steps = sorted(set.intersection(*map(set, curves)))
                values = np.array([[curve[step] for step in steps] for curve in curves])
                (line,) = axes.plot(steps, np.median(values, axis=0), ".-", label=label)
                axes.fill_between(
                    steps, values.min(0), values.max(0), color=line.get_color(), alpha=0.15
                )
        axes.set(title=setting, xlabel="step", yscale="log")
    panels[0].set_ylabel("JS divergence, nats")
    panels[0].legend()
    return figure


def plot_fid_curves(results: Sequence[RunResult]) -> Figure | None:
    """FID against minutes of training, for each method's first run that has `Scoring.every`.

    A panel has one data set and one protocol. Returns None if no run has logged an FID.
    """
    panels: dict[tuple[str, str], dict[str, list[tuple[float, float]]]] = {}
    for result in results:
        for protocol, points in _read_fid_curves(result).items():
            panels.setdefault((result.run.data, protocol), {}).setdefault(result.run.label, points)
    if not panels:
        return None
    figure = Figure(figsize=(5.5 * len(panels), 3.8), layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for ((data, protocol), curves), axes in zip(panels.items(), row, strict=True):
        for label, points in curves.items():
            axes.plot(*zip(*points, strict=True), ".-", label=label)
        network, _, sample_count = protocol.rpartition("_")
        axes.set_ylabel(f"FID ({network}, {int(sample_count):,} samples)")
        axes.set(title=data, xlabel="minutes of training", xlim=(0, None), ylim=(0, None))
        axes.legend()
    return figure


def _read_fid_curves(result: RunResult) -> dict[str, list[tuple[float, float]]]:
    """Returns `(minutes, FID)` points by protocol. The minutes exclude scoring and pauses."""
    curves: dict[str, list[tuple[float, float]]] = {}
    if (seconds_per_step := result.scores["seconds_per_step"]) is not None:
        for row in result.directory.read_metrics():
            for name in filter(lambda name: name.startswith("fid/"), row):
                point = row["step"] * seconds_per_step / 60, row[name]
                curves.setdefault(name.removeprefix("fid/"), []).append(point)
    return curves


def _read_divergences(directory: RunDirectory) -> dict[int, float]:
    rows = directory.read_metrics()
    return {row["step"]: row["js_divergence"] for row in rows if "js_divergence" in row}
