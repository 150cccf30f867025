"""Checkpoints: one .npz of the model's weights and sampler state for each saved step."""

import itertools
from pathlib import Path

import numpy as np
from absl import logging

from bayesgan_tf.models.base import BayesianModel
from bayesgan_tf.outputs import OutputDirectory
from bayesgan_tf.persistence.migrations import FORMAT_VERSION, migrate_arrays, require_known_format

_RETAINED_COUNT = 2


class DivergenceError(FloatingPointError):
    """The loss or the variable `name` is not finite after `step` steps."""

    def __init__(self, step: int, name: str) -> None:
        super().__init__(
            f"Training diverged: {name} is not finite by step {step}. Earlier checkpoints are "
            "unchanged. Try a smaller step_size or Sampler.temperature, in a new --workdir."
        )


class Checkpoints:
    """The `checkpoints` subdirectory of a run. Only files in the run's manifest are deleted."""

    def __init__(self, outputs: OutputDirectory) -> None:
        self.outputs = outputs
        self.path = outputs.path / "checkpoints"

    def list_paths(self) -> list[Path]:
        """Returns the files that are named as checkpoints, newest first."""
        return sorted(self.path.glob(f"step_{'[0-9]' * 9}.npz"), reverse=True)

    def save_model(self, model: BayesianModel) -> None:
        """Saves the model's state, then deletes all but the newest checkpoints."""
        step = int(model.step)
        arrays = {name: variable.numpy() for name, variable in model.get_state_variables().items()}
        for name, array in arrays.items():
            if not np.isfinite(array).all():
                raise DivergenceError(step, name)
        path = self._get_path(step)
        if self.outputs.is_foreign(self._get_name(path)):  # `restore_model` has skipped it.
            alternatives = (path.with_suffix(f".{index}.npz") for index in itertools.count(1))
            path.rename(next(other for other in alternatives if not other.exists()))
        with self.outputs.open_file(self._get_name(path)) as file:
            np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)
        expired = [other for other in self.list_paths() if other <= path][_RETAINED_COUNT:]
        self.outputs.remove_owned_files(map(self._get_name, expired))

    def restore_model(self, model: BayesianModel) -> None:
        """Loads the newest intact checkpoint. If there is no checkpoint, the model is unchanged."""
        variables, paths = model.get_state_variables(), self.list_paths()
        expected_shapes = {name: tuple(variable.shape) for name, variable in variables.items()}
        step_name = next(name for name in variables if name.endswith("/inner_results.step"))
        for path in paths:
            arrays = read_arrays(path)
            require_known_format(version := int(arrays.pop("format_version", FORMAT_VERSION)), path)
            arrays = migrate_arrays(arrays, version)
            shapes = {name: array.shape for name, array in arrays.items()}
            if shapes == expected_shapes and path == self._get_path(arrays[step_name]):
                for name, variable in variables.items():
                    variable.assign(arrays[name])
                return
            logging.error("Skipping %s, which is corrupt or is of another model or step.", path)
        if paths:
            raise ValueError(f"Every checkpoint in {self.path} is corrupt or is of another model.")

    def _get_path(self, step: int | np.ndarray) -> Path:
        return self.path / f"step_{step:09d}.npz"

    def _get_name(self, path: Path) -> str:
        return path.relative_to(self.outputs.path).as_posix()


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Returns the arrays, or an empty dict if the archive is corrupt or fails its checksums."""
    with path.open("rb") as file:
        try:
            with np.load(file) as archive:
                return {} if archive.zip.testzip() else dict(archive)
        except MemoryError:
            raise
        except Exception:  # zipfile and NumPy raise many types of error for a corrupt file.
            return {}
