"""Operations on a state's structure: a tensor, or nested lists, tuples and dicts of parts."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

type State = Any


def convert_state(state: State) -> State:
    """Converts every part of `state` to a tensor."""
    return tf.nest.map_structure(tf.convert_to_tensor, state)


def call_with_state(function: Callable[..., Any], state: State, **keywords: Any) -> Any:
    """Passes a dict as keyword arguments, and a list or tuple as positional arguments."""
    if isinstance(state, Mapping):
        return function(**{**keywords, **state})
    arguments = state if isinstance(state, list | tuple) else [state]
    return function(*arguments, **keywords)


def flatten_up_to(structure: State, values: Any, name: str) -> list[Any]:
    """Returns the item of `values` for each leaf of `structure`, in `tf.nest.flatten` order.

    An item may itself be nested, and lists and tuples are interchangeable. `name` identifies
    `values` in the error message.
    """
    if isinstance(structure, Mapping):
        if not isinstance(values, Mapping) or set(values) != set(structure):
            raise ValueError(f"{name} must be a dict with the state's keys, {sorted(structure)}.")
        pairs = [(structure[key], values[key]) for key in sorted(structure)]
    elif isinstance(structure, list | tuple):
        is_sequence = hasattr(values, "__len__") and not isinstance(values, Mapping)
        if not is_sequence or len(values) != len(structure):
            raise ValueError(f"{name} must have {len(structure)} parts, as the state has.")
        pairs = list(zip(structure, values, strict=True))
    else:
        return [values]
    return [item for child, value in pairs for item in flatten_up_to(child, value, name)]


def get_part_paths(state: State) -> list[tuple[str | int, ...]]:
    """Returns the keys, field names or indices that lead to each part, in flattening order."""
    children: list[tuple[str | int, State]]
    if isinstance(state, Mapping):
        children = [(key, state[key]) for key in sorted(state)]
    elif isinstance(state, list | tuple):
        children = list(zip(getattr(state, "_fields", range(len(state))), state, strict=True))
    else:
        return [()]
    return [(key, *path) for key, child in children for path in get_part_paths(child)]
