"""One function for each `--mode`. Each imports only the packages that it needs."""

import dataclasses
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tensorflow as tf
from absl import flags

from bayesgan_tf import config
from bayesgan_tf.config import bindings
from bayesgan_tf.persistence.migrations import RunRecord
from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.serving import Posterior, load

if TYPE_CHECKING:
    from bayesgan_tf.scoring.images import Scoring

FLAGS = flags.FLAGS
_DEFAULT_NUM_SAMPLES = 100
_EVAL_SETTINGS = ("Scoring.", "load_data.", "synthetic.")
_SYSTEM_ERRORS = {
    tf.errors.ResourceExhaustedError: "The memory or the disk is full.",
    tf.errors.UnavailableError: "Another worker has stopped. Restart all workers to resume.",
}


def run_train() -> None:
    from bayesgan_tf.config import inheritance
    from bayesgan_tf.training.workers import choose_strategy

    directory, files = _get_run_directory(), FLAGS.gin_file
    record = directory.read_record()
    source = _check_init_from(directory.path, record)
    run_config = base_config = pinned_config = ""
    if source is not None:
        base_config, pinned_config = inheritance.inherit_settings(
            RunDirectory(source).require_checkpoint(), files, _overrides_source()
        )
    elif not files:
        run_config = directory.read_config()
    if record is not None:
        pinned_config = record.pinned_config
        if files and record.init_from is not None and not inheritance.defines_model(files):
            base_config = record.config
    file_bindings = _parse_config(files, run_config, pinned_config, base_config)
    try:
        run = config.create_run(_create_scoring(), choose_strategy(FLAGS.strategy, FLAGS.tpu))
    except ValueError as error:  # It may name an inherited binding, which the user never wrote.
        if source is not None:
            raise ValueError(f"Cannot start from --init_from={FLAGS.init_from}: {error}") from error
        raise
    operative = bindings.read_bindings(run.config)
    bindings.require_effect(file_bindings, operative, allow_unused=True)
    bindings.require_effect(_read_gin_params(), operative, FLAGS.allow_unused_params)
    if source is not None:
        run.set_source(source, pinned_config)
    if results := run.train(directory.path, FLAGS.steps, FLAGS.max_minutes, FLAGS.num_samples):
        _print_results(results)


def run_eval() -> None:
    from bayesgan_tf.serving import evaluate

    if FLAGS.generated is not None:
        _check_gin_params({}, _EVAL_SETTINGS)
        _parse_config(FLAGS.gin_file)
        settings, scoring = config.get_data_settings(), _create_scoring()
        results = evaluate.evaluate_sources(settings, FLAGS.generated, scoring, FLAGS.num_samples)
    else:
        record = (directory := _get_run_directory()).require_checkpoint()
        _check_gin_params(bindings.read_bindings(record.config), _EVAL_SETTINGS)
        _parse_config([], directory.read_config())
        source = config.get_data_settings()["source"] if _overrides_source() else None
        results = evaluate.evaluate_run(
            directory, config.load_dataset, source, _create_scoring(), FLAGS.num_samples, FLAGS.seed
        )
    _print_results(results)


def run_sample() -> None:
    from bayesgan_tf.serving.samples import write_samples

    count = FLAGS.num_samples or _DEFAULT_NUM_SAMPLES
    write_samples(*_open_posterior_and_output(), count, FLAGS.seed or 0, FLAGS.region, FLAGS.label)
    print(f"Wrote {count:,} samples to {FLAGS.out}.", file=sys.stderr)


def run_predict() -> None:
    from bayesgan_tf.serving.predictions import write_predictions

    if Path(FLAGS.out).suffix.lower() != ".csv":
        raise ValueError(f"--out={FLAGS.out} must end in .csv.")
    posterior, output_path = _open_posterior_and_output()
    count = write_predictions(posterior, output_path, FLAGS.data)
    _report_missing_statistics(posterior)
    print(f"Wrote {count:,} predictions to {FLAGS.out}.", file=sys.stderr)


def run_export() -> None:
    from bayesgan_tf.serving.export import export_posterior

    posterior, output_path = _open_posterior_and_output(precision="float32")
    export_posterior(posterior, output_path)
    _report_missing_statistics(posterior)
    print(f"Wrote a SavedModel to {FLAGS.out}.", file=sys.stderr)


_COMMANDS = {
    "train": run_train,
    "eval": run_eval,
    "sample": run_sample,
    "predict": run_predict,
    "export": run_export,
}


def run_command(mode: str) -> None:
    try:
        _COMMANDS[mode]()
    except tuple(_SYSTEM_ERRORS) as error:
        raise OSError(f"{_SYSTEM_ERRORS[type(error)]} {error.message[-300:]}") from error


def _get_run_directory() -> RunDirectory:
    names = [Path(file).stem for file in FLAGS.gin_file]
    if FLAGS.init_from:
        data_name = _get_absolute_path(FLAGS.data).stem if FLAGS.data else "finetuned"
        names = [_get_absolute_path(FLAGS.init_from).name, data_name]
    return RunDirectory(Path(FLAGS.workdir or Path("runs", "_".join(names))).expanduser())


def _get_absolute_path(path: str) -> Path:
    """Does not follow links, so the name is the one that the user gave."""
    return Path(os.path.abspath(Path(path).expanduser()))


def _check_init_from(workdir: Path, record: RunRecord | None) -> Path | None:
    """Returns `--init_from` for a new run. A resume only compares it with the stored path."""
    if not FLAGS.init_from:
        return None
    source = Path(FLAGS.init_from).expanduser().resolve()
    if workdir.resolve().is_relative_to(source):
        raise ValueError(
            f"--workdir={workdir} is within --init_from={FLAGS.init_from}, which a new run never "
            "modifies. Pass another --workdir."
        )
    if record is None:
        return source
    stored = None if record.init_from is None else Path(record.init_from)
    # If the stored path no longer exists, the source may have been moved.
    if stored is None or (stored != source and stored.exists()):
        raise ValueError(
            f"--workdir={workdir} holds a run that was not started from --init_from="
            f"{FLAGS.init_from}. Pass another --workdir, or omit --init_from to resume that run."
        )
    return None


def _open_posterior_and_output(precision: str = "auto") -> tuple[Posterior, Path]:
    """Loads the run without parsing its config, and returns it with the checked `--out`."""
    record = (directory := _get_run_directory()).require_checkpoint()
    _check_gin_params(stored := bindings.read_bindings(record.config))
    output_path, source = Path(FLAGS.out).expanduser(), stored.get("load_data.source")
    if isinstance(source, str) and Path(source).expanduser().resolve() == output_path.resolve():
        raise ValueError(f"--out={output_path} is the model's data. Pass another path.")
    bindings.import_modules("\n".join([record.config, *FLAGS.gin_param]))
    return load(directory.path, precision), output_path


def _report_missing_statistics(posterior: Posterior) -> None:
    if posterior.model.is_classifier and posterior.novelty_statistics is None:
        print(
            "This checkpoint has no statistics of its training data, so novelty uses the logits "
            "alone. To add them, run --mode=eval once.",
            file=sys.stderr,
        )


def _read_gin_params() -> bindings.Bindings:
    """Omits the source, which `parse_config` may rebind as an absolute path."""
    requested = bindings.read_command_line_bindings(FLAGS.gin_param)
    return {key: value for key, value in requested.items() if key != "load_data.source"}


def _check_gin_params(stored: bindings.Bindings, used_prefixes: tuple[str, ...] = ()) -> None:
    """Outside training, a binding must repeat a stored one, or be one that the mode uses."""
    requested = _read_gin_params()
    used = {key: value for key, value in requested.items() if key.startswith(used_prefixes)}
    bindings.require_effect(requested, stored | used)


def _overrides_source() -> bool:
    requested = bindings.read_command_line_bindings(FLAGS.gin_param)
    return FLAGS.data is not None or "load_data.source" in requested


def _parse_config(
    files: Sequence[str], run_config: str = "", run_defaults: str = "", base_config: str = ""
) -> bindings.Bindings:
    """Parses `files` or a run's own config, and then the bindings that the flags give."""
    statements = [run_config, *FLAGS.gin_param]
    if FLAGS.seed is not None and FLAGS.mode == "train":
        statements.append(f"Experiment.seed = {FLAGS.seed}")
    if FLAGS.data is not None:
        statements.append(f"load_data.source = {FLAGS.data!r}")
    return config.parse_config(files, statements, run_defaults, base_config)


def _create_scoring() -> "Scoring":
    """Applies `--inception` and `--num_samples`, either of which requests the image scores."""
    scoring = config.create_scoring(FLAGS.inception)
    if FLAGS.num_samples is None and not FLAGS["inception"].present:
        return scoring
    count = FLAGS.num_samples or scoring.num_samples
    return dataclasses.replace(scoring, at_end=True, num_samples=count)


def _print_results(results: dict[str, Any]) -> None:
    print(json.dumps(results, indent=2))
