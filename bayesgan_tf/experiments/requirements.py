"""The data and the work that a job needs, from its config. It loads and downloads no data."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bayesgan_tf import config
from bayesgan_tf.experiments.jobs import TrainingJob

if TYPE_CHECKING:
    from bayesgan_tf.scoring.images import Scoring

_BUILT_IN_SOURCES = "digits", "synthetic"


class Requirements(NamedTuple):
    """What remains of a job.

    Attributes:
        source: The name or the path of its data.
        step_count: The training steps that remain.
        scored_image_count: The generated images that remain for the Inception network.
        real_image_count: The real images for that network, whose features all jobs share.
    """

    source: str
    step_count: int
    scored_image_count: int
    real_image_count: int


class SourceStatus(NamedTuple):
    """Whether a source is on this machine, and its location or how to obtain it."""

    is_present: bool
    description: str


def read_requirements(job: TrainingJob) -> Requirements:
    from bayesgan_tf.persistence.run_directory import RunDirectory  # It imports TensorFlow.

    source, last_step, scoring = _read_settings(job.gin_files, job.gin_params)
    rows = RunDirectory(job.workdir).read_metrics()
    step = min(rows[-1]["step"] if rows else 0, last_step)
    if job.required_score != "fid":
        return Requirements(source, last_step - step, 0, 0)
    every = scoring.every
    curve_count = last_step // every - step // every if every else 0
    scored_count = scoring.num_samples + curve_count * scoring.num_samples_on_the_way
    real_count = scoring.num_real or (
        scoring.num_samples + (scoring.num_samples_on_the_way if every else 0)
    )
    return Requirements(source, last_step - step, scored_count, real_count)


def check_source(source: str) -> SourceStatus:
    """Looks for `source` in the order of `load_data`."""
    if Path(source).exists():
        return SourceStatus(True, "present")
    if source in _BUILT_IN_SOURCES or source.startswith("@"):
        return SourceStatus(True, "needs no download")
    return _check_tfds_source(source)


def get_source_name() -> str:
    """Returns the source of the parsed config. A function's name starts with "@", as in gin."""
    source = config.get_data_settings()["source"]
    return source if isinstance(source, str) else f"@{source.__name__}"


@functools.cache
def _read_settings(
    gin_files: tuple[str, ...], gin_params: tuple[str, ...]
) -> tuple[str, int, "Scoring"]:
    config.parse_config(gin_files, gin_params)
    return get_source_name(), config.create_plan().steps, config.create_scoring()


def _check_tfds_source(name: str) -> SourceStatus:
    """Avoids `tfds.builder`, which queries a server about a data set that is not prepared."""
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core import constants, naming, read_only_builder, registered

    try:
        builder_class = registered.imported_builder_cls(
            naming.parse_builder_name_kwargs(name)[0].name
        )
    except (tfds.core.DatasetNotFoundError, ValueError):
        builder_class = None
    try:
        return SourceStatus(
            True, f"present in {read_only_builder.builder_from_files(name).data_dir}"
        )
    except (tfds.core.DatasetNotFoundError, ValueError):
        if builder_class is None:
            return SourceStatus(False, "MISSING. It is not a file, a directory or a TFDS data set.")
    if instructions := builder_class.MANUAL_DOWNLOAD_INSTRUCTIONS:
        return SourceStatus(
            False,
            f"MISSING. Its runs fail until it is downloaded manually to "
            f"{Path(constants.DATA_DIR, 'downloads', 'manual')}: {' '.join(instructions.split())}",
        )
    # The checksums list the files of all configs together, so they give no single config's size.
    files = {} if builder_class.BUILDER_CONFIGS else builder_class.url_infos or {}
    size = f" ({sum(int(file.size) for file in files.values()) / 1e6:,.0f} MB)" if files else ""
    return SourceStatus(
        False, f"MISSING. Its first run downloads it{size} to {constants.DATA_DIR}."
    )
