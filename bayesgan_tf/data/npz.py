"""Reads .npy and .npz files, and never runs code that they contain."""

import pickle
import shutil
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from bayesgan_tf.data.storage import DiskArray, Rows, get_file_signature, load_cached

_MAX_BYTES_IN_MEMORY = 2**28
_LABEL_NAMES = ("y", "y_test")


def read_arrays(path: Path) -> dict[str, Rows]:
    """Returns the arrays of a .npz file by name, or the array of a .npy file as "x"."""
    try:
        if not zipfile.is_zipfile(path):
            return {"x": DiskArray(path)}
        with zipfile.ZipFile(path) as archive:
            return {
                Path(entry.filename).stem: _read_entry(path, archive, entry)
                for entry in archive.infolist()
            }
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"Cannot read {path} as NumPy arrays of numbers: {error}") from error


def _read_entry(path: Path, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Rows:
    """Loads a small array. A large one is extracted to the cache, where it can be mapped."""

    def extract_entry(output: IO[bytes]) -> None:
        with archive.open(entry) as file:
            shutil.copyfileobj(file, output)

    with archive.open(entry) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            if dtype.hasobject:
                return _read_object_labels(Path(entry.filename).stem, file).reshape(shape)
        if entry.file_size <= _MAX_BYTES_IN_MEMORY:
            file.seek(0)
            return np.lib.format.read_array(file)
    return load_cached((path.resolve(), entry.filename), extract_entry, get_file_signature(path))


def _read_object_labels(name: str, file: IO[bytes]) -> np.ndarray:
    """Reads the pickle that NumPy writes for an object array, such as a pandas string column."""
    if name not in _LABEL_NAMES:
        raise ValueError(f"{name} has dtype object. Save {name}.astype(float) instead.")
    try:
        *_, items = _LabelUnpickler(file).load().state
        return np.array([_validate_label(item) for item in items], object)
    except Exception as error:  # A malformed pickle can raise almost any type.
        raise ValueError(
            f"{name} holds objects other than strings and numbers ({error}). Save "
            f"{name}.astype(str) instead."
        ) from error


def _validate_label(item: object) -> object:
    if not isinstance(item, str | int | float | None):
        raise TypeError(f"found {type(item).__name__}")
    return item


class _Placeholder:
    """Replaces a pickled array or dtype, and only records its constructor arguments and state."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state


class _LabelUnpickler(pickle.Unpickler):
    """Resolves the few globals of an object array to placeholders, so it imports nothing."""

    def find_class(self, module: str, name: str) -> Any:
        match module.partition(".")[0], name:
            case "numpy", "_reconstruct" | "ndarray" | "dtype":
                return _Placeholder
            case "numpy", "scalar":  # The dtype's state has its byte order at index 1.
                return lambda dtype, buffer: np.frombuffer(
                    buffer, dtype.state[1] + dtype.arguments[0]
                ).item()
            case "pandas", "NA":
                return None
        raise pickle.UnpicklingError(f"found {module}.{name}")
