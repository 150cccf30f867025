"""TF-GAN's metrics, without the rest of TF-GAN.

`import tensorflow_gan` fails on current TensorFlow, because the package's `__init__` files import
the Estimator. Its metrics still work, so their two modules are loaded directly.
"""

import builtins
import functools
import importlib.metadata
import importlib.util
import types
from typing import Any

_PACKAGE = "tensorflow_gan.python.eval"


@functools.cache
def load_classifier_metrics() -> types.ModuleType:
    """Returns TF-GAN's `classifier_metrics` module. It adds nothing to `sys.modules`."""
    return _load_module("classifier_metrics")


def _load_module(name: str) -> types.ModuleType:
    file = f"{_PACKAGE.replace('.', '/')}/{name}.py"
    path = importlib.metadata.distribution("tensorflow-gan").locate_file(file)
    spec = importlib.util.spec_from_file_location(f"{_PACKAGE}.{name}", str(path))
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _resolve_import}
    spec.loader.exec_module(module)
    return module


def _resolve_import(
    name: str, global_scope: Any, local_scope: Any, members: Any, level: int
) -> Any:
    """Resolves `from tensorflow_gan.python.eval import ...` inside the loaded modules."""
    if name == _PACKAGE:
        return types.SimpleNamespace(**{member: _load_module(member) for member in members})
    return builtins.__import__(name, global_scope, local_scope, members, level)
