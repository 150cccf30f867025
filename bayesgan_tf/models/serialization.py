"""Keras configs of the models, for `.keras` files and for a run's model.json."""

import dataclasses
import json
import re
from typing import Any, ClassVar, Self

import keras

from bayesgan_tf.models.devices import resolve_dtype_policy

_PACKAGE = "bayesgan_tf"


def register[Class: type](cls: Class) -> Class:
    """Makes `cls` known to `keras.saving.load_model`."""
    if issubclass(cls, RenamedLayer):
        keras.saving.get_custom_objects()[f"{_PACKAGE}>{cls.format_1_name}"] = cls
    return keras.saving.register_keras_serializable(_PACKAGE)(cls)


class ArgumentsConfig:
    """Implements Keras's config methods from the object's constructor arguments."""

    def get_arguments(self) -> dict[str, Any]:
        """Returns the arguments that rebuild this object; by default, a dataclass's fields."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in fields}

    def get_config(self) -> dict[str, Any]:
        return keras.saving.serialize_keras_object(self.get_arguments())

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))


class RenamedLayer(keras.Layer):
    """Migrates a layer from format 1, in which its class was named `format_1_name`.

    Keras stores the class name in the layer's config and in the HDF5 path of its weights.
    """

    format_1_name: ClassVar[str]

    def load_own_variables(self, store: Any) -> None:
        path = getattr(store, "_h5_entry_path", None)
        if path and not store.has_path(path):
            last_name = r"[^/]+?(_\d+)?$"
            store = store.get(re.sub(last_name, rf"{self.format_1_name.lower()}\1", path))
        super().load_own_variables(store)


def serialize_model(model: keras.Model) -> str:
    """Returns the model's architecture and settings as JSON, without weights."""
    return json.dumps(keras.saving.serialize_keras_object(model))


def deserialize_model(model_json: str, precision: str) -> Any:
    """Inverts `serialize_model`, with `precision` for the layers that were saved in bfloat16.

    A user's layer class is looked up by name among the imported subclasses of `keras.Layer`.
    """
    keeps_bfloat16 = resolve_dtype_policy(precision) != "float32"
    config = json.loads(model_json, object_hook=None if keeps_bfloat16 else _replace_bfloat16)
    user_layers = {
        cls.__name__: cls
        for cls in _find_subclasses(keras.Layer)
        if not cls.__module__.startswith(("keras.", f"{_PACKAGE}."))
    }
    return keras.saving.deserialize_keras_object(config, user_layers, safe_mode=True)


def _replace_bfloat16(entry: dict[str, Any]) -> dict[str, Any]:
    """Sets a JSON object's `dtype`, which is a name or a policy's config, to float32."""
    dtype = entry.get("dtype")
    name = dtype.get("config", {}).get("name") if isinstance(dtype, dict) else dtype
    return entry | {"dtype": "float32"} if name in ("bfloat16", "mixed_bfloat16") else entry


def _find_subclasses(cls: type) -> list[type]:
    children: list[type] = cls.__subclasses__()
    return [sub for child in children for sub in (child, *_find_subclasses(child))]
