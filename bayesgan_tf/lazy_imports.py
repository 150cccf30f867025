"""Defers the import of a package's public names until their first use.

Python 3.15's `lazy import` can replace this module once TensorFlow supports that version.
"""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def create_lazy_getattr(package: str, submodules: Mapping[str, str]) -> Callable[[str], Any]:
    """Returns a module `__getattr__` that imports each name from `submodules[name]`."""

    def import_attribute(name: str) -> Any:
        if name not in submodules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{submodules[name]}"), name)

    return import_attribute
