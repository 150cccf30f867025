"""Reads and compares gin statements as text, without changing gin's configuration."""

import importlib
from collections.abc import Iterable, Mapping
from typing import Any

from gin import config_parser

type Bindings = dict[str, Any]


def read_bindings(config_text: str) -> Bindings:
    """Returns the settings by a key like `scope/Sampler.friction`, with references as strings."""
    return {
        _format_key(binding): _normalize_value(binding.value)
        for binding in _read_statements(config_text, config_parser.BindingStatement)
    }


def read_includes(config_text: str) -> list[str]:
    includes = _read_statements(config_text, config_parser.IncludeStatement)
    return [statement.filename for statement in includes]


def import_modules(config_text: str) -> None:
    """Executes the config's `import` statements, which may define custom layers."""
    for statement in _read_statements(config_text, config_parser.ImportStatement):
        importlib.import_module(statement.module)


def read_command_line_bindings(statements: Iterable[str]) -> Bindings:
    """`read_bindings` for the values of `--gin_param`."""
    bindings: Bindings = {}
    for statement in statements:
        try:
            bindings |= read_bindings(statement)
        except SyntaxError as error:
            hint = "Write it as name.argument = value, with quotes around a string."
            raise ValueError(f"Cannot parse the binding {statement!r}. {hint}") from error
    return bindings


def require_effect(requested: Bindings, operative: Bindings, allow_unused: bool = False) -> None:
    """Rejects each requested binding whose value is not in the operative config.

    Args:
        requested: The user's bindings.
        operative: The settings that the command used, each under the scope in which it was used.
        allow_unused: Whether to accept a binding of something that the command never calls, and
            so to reject only one that a scoped binding overrides.
    """
    for key, value in requested.items():
        uses = {other: operative[other] for other in operative if applies_to(key, other)}
        if value in uses.values():
            continue
        if scoped := [other for other in uses if other != key]:
            raise ValueError(f"{key} has no effect, since {scoped[0]} overrides it. Bind that.")
        if not allow_unused:
            raise ValueError(f"The binding of {key} has no effect on this command. Remove it.")


def applies_to(key: str, use: str) -> bool:
    """Whether gin consults the binding `key` for the call that `use` records."""
    (*scopes, name), (*use_scopes, use_name) = key.split("/"), use.split("/")
    return name == use_name and scopes == use_scopes[: len(scopes)]


def _read_statements(config_text: str, statement_type: type) -> list[Any]:
    statements = config_parser.ConfigParser(config_text, _TextDelegate())
    return [statement for statement in statements if isinstance(statement, statement_type)]


def _format_key(binding: config_parser.BindingStatement) -> str:
    name = binding.selector
    if binding.arg_name:
        name = f"{name.rpartition('.')[2]}.{binding.arg_name}"
    return "/".join(filter(None, [binding.scope, name]))


def _normalize_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_normalize_value, value))
    if isinstance(value, Mapping):
        return {key: _normalize_value(item) for key, item in value.items()}
    return value


class _TextDelegate(config_parser.ParserDelegate):
    """Converts references and macros to strings. A reference loses its optional module prefix."""

    def configurable_reference(self, scoped_configurable_name: str, evaluate: bool) -> str:
        scope, separator, name = scoped_configurable_name.rpartition("/")
        return f"@{scope}{separator}{name.rpartition('.')[2]}"

    def macro(self, macro_name: str) -> str:
        return f"%{macro_name}"
