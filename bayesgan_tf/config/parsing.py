"""Builds gin's configuration from the packaged files, the data's defaults and the user's."""

import contextlib
import functools
import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import gin

from bayesgan_tf.config.bindings import (
    Bindings,
    read_bindings,
    read_command_line_bindings,
    read_includes,
)
from bayesgan_tf.config.factories import get_data_settings, named_data

# A wheel installs the checkout's gin/ directory under another name, since "gin" is the library's.
_PACKAGE = Path(__file__).parents[1]
CONFIG_DIR = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "gin"
gin.add_config_file_search_path(str(CONFIG_DIR))


def parse_config(
    files: Sequence[str],
    bindings: Sequence[str] = (),
    run_defaults: str = "",
    base_config: str = "",
) -> Bindings:
    """Replaces gin's configuration. In order of increasing priority, it holds:

    1. `base_config`, which a run inherits from another, and then the packaged `files`.
    2. The config that `named_data` selects for the source.
    3. `run_defaults`, a config of the settings that a resumed run keeps.
    4. The user's own `files`, where a later packaged one does not override them, and `bindings`.

    Returns:
        The bindings of the user's own files that are still in force.
    """
    _parse_files(files, base_config)
    file_bindings: Bindings = {}
    for path in map(_find_file, files):
        file_bindings |= _read_user_bindings(path)
    user_keys = file_bindings.keys() | read_command_line_bindings(bindings).keys()
    gin.parse_config(list(bindings))
    _make_source_absolute()
    with _preserve_bindings(user_keys):
        if named_config := gin.get_configurable(named_data)():
            gin.parse_config_file(str(find_include(named_config)))
        gin.parse_config(run_defaults)
    current = read_bindings(config_text := gin.config_str())
    _check_scopes_and_macros(config_text)
    return {key: value for key, value in file_bindings.items() if current.get(key) == value}


def expand_files(files: Sequence[str]) -> str:
    """Returns `files` and their includes as one config. It replaces gin's configuration."""
    _parse_files(files)
    return gin.config_str()


def _parse_files(files: Sequence[str], base_config: str = "") -> None:
    gin.clear_config()
    logging.getLogger().addFilter(_filter_include_search)
    gin.parse_config(base_config)
    for path in map(_find_file, files):
        with path.open(encoding="utf-8-sig") as file:
            gin.parse_config(file)


@contextlib.contextmanager
def _preserve_bindings(keys: set[str]) -> Iterator[None]:
    names = [key if "." in key else f"%{key}" for key in keys]
    values = {name: gin.query_parameter(name) for name in names}
    yield
    for name, value in values.items():
        gin.bind_parameter(name, value)


def _make_source_absolute() -> None:
    """The run must find its data from any working directory."""
    source = get_data_settings().get("source")
    if source and isinstance(source, str) and (path := Path(source).expanduser()).exists():
        gin.bind_parameter("load_data.source", os.path.abspath(path))


def _read_user_bindings(path: Path) -> Bindings:
    """Returns the bindings in a file and its includes, except those in packaged files."""
    if (text := path.read_text("utf-8-sig")) in _read_packaged_configs():
        return {}
    bindings: Bindings = {}
    for include in read_includes(text):
        bindings |= _read_user_bindings(find_include(include))
    return bindings | read_bindings(text)


def _find_file(file: str) -> Path:
    path = Path(file)
    packaged = [CONFIG_DIR / path.name] if str(path.parent) in (".", "gin") else []
    for candidate in path, *packaged:
        if candidate.is_file():
            return candidate
    names = ", ".join(sorted(path.name for path in CONFIG_DIR.glob("*.gin")))
    raise FileNotFoundError(f"There is no gin file {file}. The package includes: {names}.")


def find_include(file: str) -> Path:
    return Path(file) if Path(file).is_file() else CONFIG_DIR / file


@functools.cache
def _read_packaged_configs() -> list[str]:
    return [path.read_text("utf-8") for path in CONFIG_DIR.rglob("*.gin")]


def _filter_include_search(record: logging.LogRecord) -> bool:
    """Gin logs an error for each search path that lacks an include, even if a later one has it."""
    return record.module != "resource_reader"


def _check_scopes_and_macros(config_text: str) -> None:
    """Gin accepts any scope and any macro, so a misspelled one would silently have no effect."""
    references = re.findall(r"[@%]([\w/.]+)", " ".join([config_text, *_read_packaged_configs()]))
    used = set("/".join(references).split("/"))
    for key in read_bindings(config_text):
        *scopes, last = key.split("/")
        for name in scopes if "." in last else [*scopes, last]:
            if name not in used:
                raise ValueError(f"Nothing refers to {name!r}, so {key} has no effect.")
