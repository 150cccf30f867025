"""Applies TFP bijectors to a state's parts. It calls their methods, and does not import TFP."""

from typing import Any

import tensorflow as tf

from bayesgan_tf.mcmc.structures import State, flatten_up_to


def transform_state(bijector: Any, direction: str, state: State) -> State:
    """Applies `bijector` in `direction`, "forward" or "inverse", and keeps the structure."""
    if _is_multipart(bijector):
        parts = flatten_up_to(state, getattr(bijector, direction)(state), "The bijector's output")
    else:
        parts = [getattr(item, direction)(part) for item, part in _pair_parts(bijector, state)]
    return tf.nest.pack_sequence_as(state, parts)


def compute_log_det_jacobian(bijector: Any, free_state: State, chain_rank: int) -> tf.Tensor:
    """Returns log |det J| of the forward transform at `free_state`, for each chain."""
    if _is_multipart(bijector):
        event_ranks = tf.nest.map_structure(lambda part: part.shape.rank - chain_rank, free_state)
        return bijector.forward_log_det_jacobian(free_state, event_ranks)
    return sum(
        item.forward_log_det_jacobian(part, part.shape.rank - chain_rank)
        for item, part in _pair_parts(bijector, free_state)
    )


def _is_multipart(bijector: Any) -> bool:
    """Whether `bijector` transforms all parts jointly, as a `JointDistribution`'s does."""
    return not tf.nest.is_nested(bijector) and tf.nest.is_nested(bijector.forward_dtype())


def _pair_parts(bijector: Any, state: State) -> list[tuple[Any, tf.Tensor]]:
    """Returns `(bijector, part)` for each part of `state`."""
    bijectors, parts = tf.nest.flatten(bijector), tf.nest.flatten(state)
    if len(bijectors) != len(parts):
        raise ValueError(
            f"The state has {len(parts)} parts, but bijector has {len(bijectors)}. Pass one "
            "bijector for each part, or one multipart bijector."
        )
    if len(parts) > 1:
        bijectors = flatten_up_to(state, bijector, "bijector")
    return list(zip(bijectors, parts, strict=True))
