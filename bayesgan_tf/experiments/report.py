"""Builds a study's tables from its run directories."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bayesgan_tf.experiments import gan_figures
from bayesgan_tf.experiments.artifacts import write_artifact, write_figure
from bayesgan_tf.experiments.paper_results import get_paper_score
from bayesgan_tf.experiments.results import RunResult, group_results, load_results
from bayesgan_tf.experiments.studies import METHODS, Run

# For each study, the heading and the number of decimals of each score's column.
_COLUMNS = {
    "synthetic": {
        "js_divergence": ("JS divergence", 3),
        "share_error": ("Share error", 3),
        "clusters_lost": ("Clusters lost", 1),
        "plane_distance": ("Distance to the planes", 3),
    },
    "classification": {
        "test_error": ("Test error, %", 1),
        "member_test_error": ("Last sample's error, %", 1),
        "test_nll": ("NLL", 2),
        "test_calibration_error": ("Calibration error", 3),
        "seconds_per_epoch": ("Seconds per epoch", 0),
    },
    "generation": {
        "inception_score": ("IS", 2),
        "fid": ("FID", 1),
        "kid": ("KID", 3),
        "precision": ("Precision", 2),
        "recall": ("Recall", 2),
        "copy_fraction": ("Copies", 3),
        "held_out_copy_fraction": ("Held-out copies", 3),
        "minutes_per_epoch": ("Minutes per epoch", 2),
    },
}
_FIGURES: dict[str, dict[str, Callable[[Sequence[RunResult]], Figure | None]]] = {
    "synthetic": {
        "figure_4.png": gan_figures.plot_samples,
        "figure_5.png": gan_figures.plot_divergences,
    },
    "generation": {"fid_by_minutes.png": gan_figures.plot_fid_curves},
}
_TITLES = {
    "synthetic": "Synthetic (Figures 4 and 5)",
    "classification": "Classification (Table 1)",
    "generation": "Generation (Table 2)",
}
_PAPER_NOTE = " The paper's numbers are in parentheses. Its networks, schedule and hardware differ."


def write_report(study: str, runs: Sequence[Run], sweep_directory: Path) -> str:
    """Writes `<study>.md` and the study's figures into `sweep_directory`, and returns the text."""
    if not runs:
        return f"No run of the {study} study is complete."
    results = load_results(runs, sweep_directory)
    has_paper_scores = any(
        get_paper_score(run, name) for run, *_ in results for name in _COLUMNS[run.study]
    )
    sections = [
        f"## {_TITLES.get(study, study.capitalize())}",
        "Means ± standard deviations over the seeds." + _PAPER_NOTE * has_paper_scores,
    ]
    if study == "classification":
        sections.append(_format_error_table(results))
    sections += map(_format_score_table, group_results(results, lambda run: run.study).values())
    sections += _format_fid_protocols(results)
    for name, plot_figure in _FIGURES.get(study, {}).items():
        if (figure := plot_figure(results)) is not None:
            sections.append(_format_image(write_figure(sweep_directory / name, figure)))
    return _write_sections(sweep_directory / f"{study}.md", sections)


def write_sampler_report(figure_paths: Sequence[Path], sweep_directory: Path) -> str:
    """Writes samplers.md, which shows the figures in `sweep_directory`, and returns the text."""
    sections = ["## Samplers (Figures 2 and 3)", *map(_format_image, figure_paths)]
    return _write_sections(sweep_directory / "samplers.md", sections)


def _write_sections(path: Path, sections: Sequence[str]) -> str:
    text = "\n\n".join(sections) + "\n"
    write_artifact(path, text.encode())
    return text


def _format_error_table(results: Sequence[RunResult]) -> str:
    """The test errors, in the layout of the paper's Table 1."""
    methods = [method for method in METHODS if any(run.method == method for run, *_ in results)]
    rows = [["Test error, %", *(METHODS[method] for method in methods)]]
    ordered = sorted(results, key=lambda item: (item.run.data, int(item.run.setting.split()[0])))
    for data_label, group in group_results(ordered, _format_data_label).items():
        by_method = group_results(group, lambda run: run.method)
        runs = (dataclasses.replace(group[0].run, method=method) for method in methods)
        cells = (_format_cell(run, by_method.get(run.method, []), "test_error", 1) for run in runs)
        rows.append([data_label, *cells])
    return _format_markdown_table(rows)


def _format_score_table(results: Sequence[RunResult]) -> str:
    columns = _COLUMNS[results[0].run.study]
    rows = [["Data", "Method", "Steps", "Seeds", *(heading for heading, _ in columns.values())]]
    for data_label, group in group_results(results, _format_data_label).items():
        for label, repeats in group_results(group, lambda run: run.label).items():
            run = repeats[0].run
            cells = [
                _format_cell(run, repeats, key, digits) for key, (_, digits) in columns.items()
            ]
            rows.append([data_label, label, f"{run.steps:,}", str(len(repeats)), *cells])
    return _format_markdown_table(rows)


def _format_cell(run: Run, repeats: Sequence[RunResult], key: str, decimals: int) -> str:
    """Formats the repeats' score, and then the paper's. Either may be absent."""
    parts = []
    if values := [result.scores[key] for result in repeats if key in result.scores]:
        parts.append(f"{np.mean(values):.{decimals}f}")
    if len(values) > 1:
        parts.append(f"± {np.std(values, ddof=1):.{decimals}f}")
    if paper_score := get_paper_score(run, key):
        parts.append(f"({paper_score})")
    return " ".join(parts)


def _format_fid_protocols(results: Sequence[RunResult]) -> list[str]:
    protocols = (scores["protocol"]["fid"] for *_, scores in results if "fid" in scores)
    return sorted(
        {
            f"Our IS, FID and KID use {protocol['num_generated']:,} samples and "
            f"`--inception={protocol['network']}`."
            for protocol in protocols
        }
    )


def _format_data_label(run: Run) -> str:
    return ", ".join(filter(None, [run.data, run.setting]))


def _format_image(path: Path) -> str:
    return f"![{path.stem}]({path.name})"


def _format_markdown_table(rows: list[list[str]]) -> str:
    heading, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([heading, "|---" * len(rows[0]) + "|", *body])
