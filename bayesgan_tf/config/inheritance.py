"""Derives a new run's settings from those of the run that `--init_from` names."""

import inspect
import re
from collections.abc import Sequence
from typing import NamedTuple

import gin

from bayesgan_tf.config.bindings import Bindings, applies_to, read_bindings
from bayesgan_tf.config.parsing import expand_files, find_include
from bayesgan_tf.persistence.migrations import RunRecord

# Maps a key such as `scope/Sampler.friction` to the text of its value.
type Statements = dict[str, str]

# In a config that gin wrote, a long value continues on indented lines.
_BINDING = re.compile(r"^([\w/.]+) = (.*(?:\n +.*)*)", re.MULTILINE)
_IMPORT = re.compile(r"^(?:import|from) .*", re.MULTILINE)
# These describe one data set, so they never carry over to another.
_DATA_KEYS = (
    "load_data.classes",
    "load_data.validation_size",
    "Experiment.num_labels",
    "Experiment.balance_labels",
    "SemiSupervised.soft_labels",
)
# Without their `named_data` file, these hold the defaults for a user's data.
_DEFAULT_FILES = (
    ("cifar10_fhmc.gin",),
    ("cifar10_fhmc.gin", "semi_supervised.gin"),
    ("cifar10_fhmc.gin", "conditional.gin"),
)


class InheritedSettings(NamedTuple):
    """Two arguments of `parse_config`.

    Attributes:
        base_config: The source's settings, or nothing if the new run's files define a model.
        pinned_config: The source's networks and image shape, which override the packaged files.
    """

    base_config: str
    pinned_config: str


def inherit_settings(
    source: RunRecord, files: Sequence[str], has_new_data: bool
) -> InheritedSettings:
    """Returns what a run of `files` takes from `source`. It replaces gin's configuration."""
    statements, imports = _read_statements(source.config), _IMPORT.findall(source.config)
    requested = _read_statements(expand_files(files))
    pinned = _select_network(statements, "Experiment.discriminator")
    if "None" not in (config.get("Experiment.generator") for config in (statements, requested)):
        pinned |= _select_network(statements, "Experiment.generator")
    pinned |= _restore_new_arguments(pinned, requested)
    if source.data["codec"]["type"] == "image":
        *size, channel_count = source.data["codec"]["shape"]
        pinned |= {"load_data.image_size": repr(size), "load_data.num_channels": str(channel_count)}
    if defines_model(files):
        return InheritedSettings("", _format_config(imports, pinned))
    defaults = _find_defaults(statements)
    if has_new_data:
        statements = _reset_data_settings(source, statements, defaults)
    # An operative config repeats a binding under each scope, which would override `files`.
    statements = {
        use: value
        for use, value in statements.items()
        if not any(applies_to(key, use) for key in requested)
    }
    # It also omits the macros that its run did not use, which `files` may refer to.
    statements = {key: value for key, value in defaults.items() if _is_macro(key)} | statements
    return InheritedSettings(_format_config(imports, statements), _format_config(imports, pinned))


def defines_model(files: Sequence[str]) -> bool:
    """Whether `files` are a whole config, and not only additions such as photo_augmentation.gin."""
    bindings = read_bindings(expand_files(files))
    return {"Experiment.discriminator", "Experiment.likelihood"} <= bindings.keys()


def _select_network(statements: Statements, key: str) -> Statements:
    """Returns `key` with every binding that its value depends on, except the precision."""
    selected, pending = {}, [key]
    while pending:
        if (key := pending.pop()) in selected or key not in statements:
            continue
        selected[key] = value = statements[key]
        pending += re.findall(r"%([\w/.]+)", value)
        functions = set(map(_get_last_name, re.findall(r"@([\w/.]+)", value)))
        for other in statements:
            function, _, argument = other.rpartition(".")
            if _get_last_name(function) in functions and argument != "precision":
                pending.append(other)
    return selected


def _restore_new_arguments(pinned: Statements, requested: Statements) -> Statements:
    """Binds to its default each network argument that was added after the source's release."""
    functions, restored = {key.rpartition(".")[0] for key in pinned} - {"", "Experiment"}, {}
    for key in sorted(requested.keys() - pinned.keys()):
        function, _, argument = key.rpartition(".")
        if function in functions and argument != "precision":
            parameter = inspect.signature(gin.get_configurable(function)).parameters.get(argument)
            if parameter and isinstance(parameter.default, int | float | str | tuple | None):
                restored[key] = repr(parameter.default)
    return restored


def _find_defaults(statements: Statements) -> Statements:
    """Returns the shipped config from which `statements` differ in the fewest settings."""
    bindings = _parse_values(statements)

    def count_differences(defaults: Statements) -> int:
        return sum(
            any(applies_to(key, use) and bindings[use] != value for use in bindings)
            for key, value in _parse_values(defaults).items()
        )

    configs = [_read_statements(expand_files(files)) for files in _DEFAULT_FILES]
    return min(configs, key=count_differences)


def _reset_data_settings(
    source: RunRecord, statements: Statements, defaults: Statements
) -> Statements:
    """Gives the settings that were specific to the source's data their default values."""
    bindings, keys = _parse_values(statements), set(_DATA_KEYS)
    source_name = re.split("[/:]", str(bindings["load_data.source"]).removeprefix("@"))[0]
    if source_name in bindings.get("named_data.sources", ()):
        named_file = str(find_include(bindings["named_data.config"]))
        keys |= read_bindings(expand_files([named_file])).keys()
    has_images = source.data["codec"]["type"] == "image"
    if has_images and not source.data["num_labels"]:
        # Format 1 has no augmentation because it predates it, not because the user disabled it.
        keys |= {"BayesianGAN.augment"} & read_bindings(source.pinned_config).keys()
    result = {}
    for key, value in statements.items():
        if not any(applies_to(data_key, key) for data_key in keys):
            result[key] = value
        elif key in defaults or _is_macro(key):  # A macro has no default of its own.
            result[key] = defaults.get(key, value)
    if has_images and isinstance(steps := bindings.get("steps"), int):
        result |= {"steps": "@limit_steps()", "limit_steps.steps": str(steps)}
    return result


def _is_macro(key: str) -> bool:
    return "." not in key


def _parse_values(statements: Statements) -> Bindings:
    return read_bindings(_format_config([], statements))


def _get_last_name(selector: str) -> str:
    """Removes the scopes and the module from a name such as `scope/module.function`."""
    return re.split("[/.]", selector)[-1]


def _read_statements(config_text: str) -> Statements:
    return dict(_BINDING.findall(config_text))


def _format_config(imports: Sequence[str], statements: Statements) -> str:
    return "\n".join([*imports, *(f"{key} = {value}" for key, value in statements.items())])
