"""Durable and atomic file writes."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO


@contextlib.contextmanager
def open_synced(path: Path, mode: str) -> Iterator[IO[bytes]]:
    """Yields a file that is flushed to the disk before it is closed."""
    try:
        with path.open(mode) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        if error.errno and not error.filename:  # A full disk's error names no file.
            error.filename = str(path)
        raise


@contextlib.contextmanager
def open_atomic(path: Path, temporary_path: Path | None = None) -> Iterator[IO[bytes]]:
    """Yields a temporary file that replaces `path` after it is flushed to the disk.

    A replaced file keeps its permissions and group, and a symbolic link keeps its target.
    """
    path = path.resolve()
    temporary_path = temporary_path or create_temporary_path(path)
    try:
        with open_synced(temporary_path, "xb") as file:
            if path.exists():
                copy_permissions(path, temporary_path)
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def create_temporary_path(path: Path) -> Path:
    """Returns an unused, hidden name beside `path`."""
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")


def copy_permissions(source: Path, destination: Path) -> None:
    shutil.copymode(source, destination)
    if (group := source.stat().st_gid) != destination.stat().st_gid:
        shutil.chown(destination, group=group)


def write_text(path: Path, text: str) -> None:
    with open_atomic(path) as file:
        file.write(text.encode())
