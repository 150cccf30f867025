"""Records the files that this package writes, so that it replaces or deletes no other file."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

from bayesgan_tf.files import copy_permissions, create_temporary_path, open_atomic, write_text

MANIFEST_NAME = ".bayesgan_tf_outputs.json"
_INCOMPLETE = "incomplete"  # The manifest entry of a temporary file, whose content is unknown.


class OutputDirectory:
    """A directory whose manifest maps the relative path of each written file to its SHA-256.

    A file is owned while its content has that digest. Any other file is foreign, including an
    output that the user has edited or renamed.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._manifest_path = self.path / MANIFEST_NAME

    def require_replaceable(self, name: str) -> None:
        if self.is_foreign(name):
            raise FileExistsError(
                f"{self.path / name} exists, and is not an unmodified output of bayesgan-tf. "
                "Move or delete it, or choose another path."
            )

    def is_foreign(self, name: str) -> bool:
        return (self.path / name).exists(follow_symlinks=False) and not self._select_owned([name])

    @contextlib.contextmanager
    def open_file(self, name: str) -> Iterator[IO[bytes]]:
        """Yields a file that atomically becomes `name`, which must not be a foreign file."""
        self.require_replaceable(name)
        (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        temporary_path = create_temporary_path(path)
        temporary_name = temporary_path.relative_to(self.path).as_posix()
        self._update_manifest({temporary_name: _INCOMPLETE})
        try:
            with open_atomic(path, temporary_path) as file:
                yield file
                file.flush()
                digest = _hash_file(temporary_path)
            self._update_manifest({name: digest})
        except BaseException:
            self._update_manifest({})
            raise

    def replace_contents(self, files: Iterable[tuple[str, bytes]], name_pattern: str) -> None:
        """Replaces the directory's outputs with `files`, pairs of a relative path and content.

        Raises:
            FileExistsError: Before any change, if the directory holds a foreign file, or an
                output of another kind: one whose path does not match the regular expression
                `name_pattern`. Hidden files are ignored, and left as they are.
        """
        names = self._list_visible_files()
        replaceable = self._select_owned(filter(re.compile(name_pattern).fullmatch, names))
        if others := sorted(set(names) - set(replaceable)):
            raise FileExistsError(
                f"{self.path} contains {others[0]}, which is not an unmodified output of this "
                "command. Choose a new or empty directory."
            )
        written = {}
        try:
            for name, content in files:
                (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
                self._write_unsynced(path, content)
                written[name] = hashlib.sha256(content).hexdigest()
            for name in set(names) - set(written):
                (self.path / name).unlink()
        finally:
            self._update_manifest(written)

    def remove_owned_files(self, names: Iterable[str]) -> None:
        for name in self._select_owned(names):
            (self.path / name).unlink()
        self._update_manifest({})

    def remove_incomplete_files(self) -> None:
        """Deletes the temporary files of a killed process. No other process may be writing."""
        manifest = self._read_manifest()
        for path in self.path.glob("**/.*.partial"):
            if manifest.get(path.relative_to(self.path).as_posix()) == _INCOMPLETE:
                path.unlink()

    def _write_unsynced(self, path: Path, content: bytes) -> None:
        """Omits `fsync`, which for thousands of small files takes longer than generating them."""
        if not path.exists():
            path.write_bytes(content)
            return
        (temporary_path := create_temporary_path(path)).touch()
        copy_permissions(path, temporary_path)
        temporary_path.write_bytes(content)
        temporary_path.replace(path)

    def _list_visible_files(self) -> list[str]:
        if not self.path.exists():
            return []
        if not self.path.is_dir():
            raise NotADirectoryError(f"{self.path} is a file. Choose a new or empty directory.")
        names = []
        for parent, directories, files in self.path.walk():  # Links are listed as files.
            directories[:] = [name for name in directories if not name.startswith(".")]
            prefix = parent.relative_to(self.path)
            names += [(prefix / name).as_posix() for name in files if not name.startswith(".")]
        return names

    def _select_owned(self, names: Iterable[str]) -> list[str]:
        manifest = self._read_manifest()
        return [
            name
            for name in names
            if name in manifest
            and (path := self.path / name).is_file(follow_symlinks=False)
            and _hash_file(path) == manifest[name]
        ]

    def _read_manifest(self) -> dict[str, str]:
        if not self._manifest_path.exists():
            return {}
        return json.loads(self._manifest_path.read_text("utf-8"))

    def _update_manifest(self, entries: Mapping[str, str]) -> None:
        """Adds `entries`, and drops the entries of files that no longer exist."""
        stored = self._read_manifest()
        manifest = {name: stored[name] for name in stored if (self.path / name).exists()}
        manifest.update(entries)
        if not manifest:
            self._manifest_path.unlink(missing_ok=True)
        elif manifest != stored:
            write_text(self._manifest_path, json.dumps(manifest, indent=0))


@contextlib.contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Yields a file that atomically becomes `path`, unless a foreign file is there."""
    path = path.resolve()
    with OutputDirectory(path.parent).open_file(path.name) as file:
        yield file


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
