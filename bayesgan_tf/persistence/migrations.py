"""Upgrades a run of an earlier format in memory. Only a resume writes the result back.

Renamed Keras classes are migrated by `models.serialization.RenamedLayer`, which also serves
`.keras` files.
"""

import dataclasses
import re
from typing import Any

import numpy as np

from bayesgan_tf.data import Dataset
from bayesgan_tf.data.storage import compute_digest

FORMAT_VERSION = 2

# Format 1 named each of the kernel's results by its field alone.
_FORMAT_1_RESULT_PATHS = {
    "mean_square": "inner_results.preconditioner_state.mean_square",
    **{
        field: f"inner_results.{field}"
        for field in ("step", "momentum", "target_log_prob", "step_size", "temperature")
    },
    **{field: f"mixture.{field}" for field in ("weights", "means", "covariances", "counts")},
    "past": "past_average",
}
# The bindings whose packaged values have changed since format 1. A value may span several lines.
_FORMAT_1_CHANGED_BINDINGS = re.compile(
    r"^(?:flip|steps|(?:final_)?step_size|Experiment\.num_labels|load_data\.(?:classes|image_size)"
    r"|(?:augment|distort)/Augment\.\w+) = .*(?:\n +.*)*",
    re.MULTILINE,
)
_FORMAT_1_IMPLICIT_BINDINGS = (
    "BayesianGAN.augment = None",
    "Experiment.balance_labels = True",
    "Experiment.calibration_share = 0.0",
    "Experiment.conditional = False",
    "SemiSupervised.soft_labels = False",
)
_FORMAT_1_SAMPLER_SCOPES = re.compile(r"^([\w/]*)Sampler\.friction =", re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class RunRecord:
    """The description of a run, without its weights.

    Attributes:
        config: The operative gin config with which it was trained.
        data: The content of data.json: the codec's config, the classes and the fingerprints.
        pinned_config: The part of `config` whose defaults have changed since the run was started,
            or that came from `init_from`. It replaces those defaults, so that the run's original
            command still resumes it.
        format_version: The format of the other fields.
        init_from: The absolute path of the run that gave the initial weights, or None.
    """

    config: str
    data: dict[str, Any]
    pinned_config: str = ""
    format_version: int = FORMAT_VERSION
    init_from: str | None = None

    def matches_training_data(self, dataset: Dataset) -> bool:
        """Whether `dataset` has the examples and the classes on which the run was trained."""
        shape, classes = tuple(self.data["codec"]["shape"]), tuple(self.data["classes"])
        if (shape, classes) != (dataset.shape, dataset.classes):
            return False
        if "format_1_fingerprint" in self.data:
            return _matches_format_1_data(self.data, dataset)
        return self.data["fingerprint"] == dataset.train.fingerprint

    def matches_test_data(self, dataset: Dataset) -> bool:
        """Whether `dataset` has the run's held-out split. Format 1 did not record it."""
        fingerprint = None if dataset.test is None else dataset.test.fingerprint
        return self.data.get("test_fingerprint", fingerprint) == fingerprint


def migrate_run(record: RunRecord) -> RunRecord:
    """Returns `record` in the current format."""
    if record.format_version == 1:
        record = _migrate_format_1(record)
    return record


def migrate_arrays(arrays: dict[str, np.ndarray], version: int) -> dict[str, np.ndarray]:
    """Returns a checkpoint's arrays under their current names.

    A checkpoint stores its own `version`, since a resumed run keeps its older checkpoints.
    """
    if version == 1:
        parts = ((*name.rpartition("/"), array) for name, array in arrays.items())
        arrays = {
            f"{owner}/{_FORMAT_1_RESULT_PATHS.get(field, field)}": array
            for owner, _, field, array in parts
        }
    return arrays


def require_known_format(version: int, source: object) -> None:
    if not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"{source} has format {version}, but this release reads formats 1 to "
            f"{FORMAT_VERSION}. Upgrade bayesgan-tf."
        )


def _migrate_format_1(record: RunRecord) -> RunRecord:
    """Binds each setting that format 1 lacked to the value that gives that format's behavior."""
    config, data = record.config, dict(record.data)
    if data["classes"] != sorted(data["classes"]) and re.fullmatch(r"n\d{8}", data["classes"][0]):
        # Format 1 spaced a number of ImageNet classes by label index, not by WordNet ID.
        config = re.sub(r"(?<=\nload_data\.classes = )\d+", repr(data["classes"]), config)
    codec = {key: data.pop(key) for key in ("shape", "centre", "scale")} | {"type": "vector"}
    added = list(_FORMAT_1_IMPLICIT_BINDINGS)
    scopes = _FORMAT_1_SAMPLER_SCOPES.findall(config)
    added += [f"{scope}Sampler.preconditioner = None" for scope in scopes]
    if len(codec["shape"]) == 3:
        codec |= {"type": "image", "resize": "crop"}
        added += ["load_data.resize = 'crop'", f"load_data.num_channels = {codec['shape'][2]}"]
    else:
        added.append("load_data.compress_outliers = False")
    data |= {"codec": codec, "format_1_fingerprint": data.pop("fingerprint")}
    pinned = [*_FORMAT_1_CHANGED_BINDINGS.findall(config), *added]
    return RunRecord("\n".join([config, *added]), data, "\n".join(pinned))


def _matches_format_1_data(description: dict[str, Any], dataset: Dataset) -> bool:
    """Format 1's fingerprint covers the labels and 256 encoded examples, but not their units."""
    train, stored, current = dataset.train, description["codec"], dataset.codec.get_config()
    if stored["type"] == "vector" and not np.allclose(stored["centre"], current["centre"], atol=0):
        return False
    digest = compute_digest([train.read_evenly_spaced(256), train.labels.astype("<i8")])
    return digest == description["format_1_fingerprint"]
