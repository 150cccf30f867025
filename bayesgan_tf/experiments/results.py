"""Reads the scores of completed runs."""

import dataclasses
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from bayesgan_tf import config
from bayesgan_tf.experiments.clusters import ClusterScores, compute_cluster_scores
from bayesgan_tf.experiments.studies import Run, format_cluster_setting, format_label_setting
from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.serving import load


class RunResult(NamedTuple):
    """A completed run.

    Attributes:
        run: Has the data, the setting and the steps that were used, after any overrides.
        directory: Its run directory.
        scores: The content of its results.json, and the scores that are derived from the run.
    """

    run: Run
    directory: RunDirectory
    scores: dict[str, Any]


def load_results(runs: Iterable[Run], sweep_directory: Path) -> list[RunResult]:
    """Loads each distinct run. Settings that an override has made equal count once per seed."""
    results: dict[tuple[object, ...], RunResult] = {}
    for planned in runs:
        result = _load_result(planned, RunDirectory(sweep_directory / planned.name))
        run = result.run
        key = run.study, run.data, run.setting, run.method, run.variant, run.seed
        results.setdefault(key, result)
    return list(results.values())


def group_results(
    results: Iterable[RunResult], get_key: Callable[[Run], str]
) -> dict[str, list[RunResult]]:
    """Groups `results` by the key of their run, in order of first occurrence."""
    groups: dict[str, list[RunResult]] = {}
    for result in results:
        groups.setdefault(get_key(result.run), []).append(result)
    return groups


def _load_result(run: Run, directory: RunDirectory) -> RunResult:
    scores = json.loads(directory.results_path.read_text("utf-8"))
    record = directory.read_record()
    assert record is not None
    bindings = _resolve_macros(config.read_bindings(record.config))
    if scores["seconds_per_step"] is not None:
        example_count = record.data["num_examples"] * (bindings["Experiment.subset_share"] or 1)
        steps_per_epoch = example_count / bindings["Experiment.batch_size"]
        scores["seconds_per_epoch"] = steps_per_epoch * scores["seconds_per_step"]
        scores["minutes_per_epoch"] = scores["seconds_per_epoch"] / 60
    setting = ""
    if run.study == "classification":
        setting = format_label_setting(record.data["num_labels"])
    elif run.study == "synthetic" and bindings["load_data.source"] == "@synthetic":
        dimension, size_ratio = bindings["synthetic.dimension"], bindings["synthetic.size_ratio"]
        setting = format_cluster_setting(dimension, size_ratio)
        scores |= _score_clusters(directory, run.seed, bindings["synthetic.latent_size"])._asdict()
    source = bindings["load_data.source"].removeprefix("@")
    run = dataclasses.replace(run, data=source, setting=setting, steps=scores["step"])
    return RunResult(run, directory, scores)


def _resolve_macros(bindings: dict[str, Any]) -> dict[str, Any]:
    def resolve_value(value: Any) -> Any:
        is_macro = isinstance(value, str) and value.startswith("%") and value[1:] in bindings
        return resolve_value(bindings[value[1:]]) if is_macro else value

    return {name: resolve_value(value) for name, value in bindings.items()}


def _score_clusters(directory: RunDirectory, seed: int, latent_size: int) -> ClusterScores:
    config.parse_config([str(directory.config_path)])
    test = config.load_dataset().test
    assert test is not None
    real = test.codec.decode_rows(test.read_evenly_spaced(len(test)))
    generated = load(directory.path).generate(len(real), seed)
    return compute_cluster_scores(real, test.labels, generated, latent_size)
