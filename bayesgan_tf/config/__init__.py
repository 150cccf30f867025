"""Turns gin files into objects. Outside this package, only the command line depends on gin."""

from typing import TYPE_CHECKING

from bayesgan_tf.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from bayesgan_tf.config.bindings import read_bindings
    from bayesgan_tf.config.factories import (
        create_experiment,
        create_plan,
        create_run,
        create_scoring,
        get_data_settings,
        load_dataset,
    )
    from bayesgan_tf.config.parsing import CONFIG_DIR, parse_config

__all__ = [
    "CONFIG_DIR",
    "create_experiment",
    "create_plan",
    "create_run",
    "create_scoring",
    "get_data_settings",
    "load_dataset",
    "parse_config",
    "read_bindings",
]
__getattr__ = create_lazy_getattr(
    __name__,
    {
        "CONFIG_DIR": "parsing",
        "create_experiment": "factories",
        "create_plan": "factories",
        "create_run": "factories",
        "create_scoring": "factories",
        "get_data_settings": "factories",
        "load_dataset": "factories",
        "parse_config": "parsing",
        "read_bindings": "bindings",
    },
)
