"""Keeps large carried state out of `sample_chain`'s default trace."""

import inspect
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

_TFP_TRACE_FUNCTION = (
    "tensorflow_probability.python.internal.loop_util",
    "_convert_variables_to_tensors",
)
_MAX_STACK_DEPTH = 10


class Untraced(tuple):
    """A tuple whose tensors are empty when `sample_chain` traces all results, and otherwise intact.

    By default `sample_chain` stacks all of a kernel's results for every draw, which for the
    mixture's matrices is gigabytes. TFP cannot exclude a field from the trace, so this class
    inspects the call stack. If TFP's internals change, the only effect is that the matrices are
    stacked. A `trace_fn` that selects one item receives it intact.
    """

    def __iter__(self) -> Iterator[Any]:
        items = tuple(super().__iter__())
        if _is_being_traced():
            items = tf.nest.map_structure(lambda tensor: tf.zeros([0], tensor.dtype), items)
        return iter(items)


def _is_being_traced() -> bool:
    frame = inspect.currentframe()
    for _ in range(_MAX_STACK_DEPTH):
        if frame is None:
            break
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == _TFP_TRACE_FUNCTION:
            return True
        frame = frame.f_back
    return False
