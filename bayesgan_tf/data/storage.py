"""Arrays that stay on disk, and the cache of decoded ones."""

import contextlib
import hashlib
import itertools
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from bayesgan_tf.files import open_synced

CHUNK_BYTES = 2**24


class DiskArray:
    """A .npy file whose rows are read on demand, so that it may be larger than memory.

    The file stays open, so it remains readable after another process evicts or replaces it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("rb")
        self.close = weakref.finalize(self, self._file.close)
        mapped = np.lib.format.open_memmap(path, "r")
        self.shape, self.dtype, self._offset = mapped.shape, mapped.dtype, mapped.offset
        self._order: Literal["C", "F"] = "F" if np.isfortran(mapped) else "C"

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        # A persistent mapping would keep every page that it had read resident in this process.
        mapped = np.memmap(self._file, self.dtype, "r", self._offset, self.shape, self._order)
        return np.array(mapped[index])


type Rows = np.ndarray | DiskArray


def iterate_chunks(rows: Rows) -> Iterator[np.ndarray]:
    """Reads all rows, about `CHUNK_BYTES` at a time."""
    row_count = max(1, CHUNK_BYTES // rows[0].nbytes)
    return (rows[start : start + row_count] for start in range(0, len(rows), row_count))


def compute_digest(arrays: Iterable[np.ndarray]) -> str:
    """Returns the SHA-256 of the arrays' concatenated bytes."""
    hasher = hashlib.sha256()
    for array in arrays:
        hasher.update(array.tobytes())
    return hasher.hexdigest()


def get_file_signature(path: Path) -> tuple[object, ...]:
    """Returns a value that changes with the file's content, even if its size and mtime do not."""
    if os.name == "nt":  # There, st_ctime is the creation time.
        with path.open("rb") as file:
            return os.path.realpath(path), hashlib.file_digest(file, "sha256").hexdigest()
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def write_rows(file: IO[bytes], rows: Iterator[np.ndarray], count: int) -> None:
    """Streams `count` rows to `file` in the .npy format, after checking the free disk space."""
    first, directory = next(rows), Path(file.name).parent
    if (byte_count := count * first.nbytes) > (free_bytes := shutil.disk_usage(directory).free):
        raise OSError(
            f"{count:,} rows of shape {first.shape} need {byte_count / 1e9:,.1f} GB, but the file "
            f"system of {directory} has {free_bytes / 1e9:,.1f} GB free."
        )
    header = {"descr": first.dtype.str, "fortran_order": False, "shape": (count, *first.shape)}
    np.lib.format.write_array_header_1_0(file, header)
    file.writelines(row.tobytes() for row in itertools.chain([first], rows))


def get_cache_directory() -> Path:
    """Returns the directory for downloads and decoded data, which only its owner may read."""
    directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "bayesgan_tf")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory


@contextlib.contextmanager
def store_temporarily(rows: Iterator[np.ndarray], count: int) -> Iterator[DiskArray]:
    """Stores `count` rows in a temporary file."""
    with tempfile.TemporaryDirectory(dir=get_cache_directory()) as directory:
        with (path := Path(directory, "rows.npy")).open("wb") as file:
            write_rows(file, rows, count)
        with contextlib.closing(DiskArray(path)) as array:
            yield array


def load_cached(
    key: object, write: Callable[[IO[bytes]], None], version: object = None
) -> DiskArray:
    """Returns the array cached for `key` at `version`, and evicts the other versions of `key`.

    On a cache miss, `write` writes the .npy file. `key` and `version` are compared by `repr`.
    """
    directory, prefix = get_cache_directory(), _hash_repr(key)
    path = directory / f"{prefix}-{_hash_repr(version)}.npy"
    for superseded in set(directory.glob(f"{prefix}-*.npy")) - {path}:
        with contextlib.suppress(OSError):  # Windows cannot delete an open file. Retry next time.
            superseded.unlink()
    while True:  # Repeats if another process evicts the file before it is open.
        with contextlib.suppress(FileNotFoundError):
            return DiskArray(path)
        with tempfile.TemporaryDirectory(dir=directory) as temporary_directory:
            with open_synced(partial_path := Path(temporary_directory, path.name), "wb") as file:
                write(file)
            shutil.move(partial_path, path)


def _hash_repr(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
