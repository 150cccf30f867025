"""Converts between a structured state and one flat position for each chain."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from bayesgan_tf.mcmc import constraints
from bayesgan_tf.mcmc.structures import State, call_with_state, convert_state, flatten_up_to


class StateLayout:
    """Maps a state to a position `[*chains, size]` in free (unconstrained) coordinates, and back.

    The position concatenates the parts in `tf.nest.flatten` order, which sorts a dict's keys.

    Example:
        >>> state = {"scale": tf.ones([4]), "mean": tf.zeros([4, 2, 3])}
        >>> layout = StateLayout(state, chain_shape=[4])
        >>> layout.part_shapes, layout.flatten_state(state).shape
        ([TensorShape([2, 3]), TensorShape([])], TensorShape([4, 7]))

    Args:
        state: A tensor, or nested lists, tuples, named tuples and dicts of tensors. A
            `tf.TensorSpec` may replace a tensor. Every part starts with the chain axes.
        chain_shape: The shape of the chain axes, which is that of the target's log density. Its
            rank must be static; its sizes may be None.
        bijector: Maps free coordinates to the state's support: one TFP bijector for each part, in
            the state's structure, or one multipart bijector.

    Attributes:
        chain_shape: The static shape of the chain axes.
        part_shapes: Each part's shape for one chain, in free coordinates.
        part_sizes: The number of elements in each of `part_shapes`.
        size: Their sum, which is the length of one chain's position.
        dtype: The position's dtype.
    """

    def __init__(
        self, state: State, chain_shape: tf.TensorShape | Sequence[int | None], bijector: Any = None
    ) -> None:
        self.bijector = bijector
        self._structure = tf.nest.map_structure(lambda _: None, state)
        state = tf.nest.map_structure(_convert_part, state)
        parts = tf.nest.flatten(state)
        if not parts:
            raise ValueError("state must have at least one part.")
        self.chain_shape = _merge_chain_shape(tf.TensorShape(chain_shape), parts)
        rank = self.chain_shape.rank
        self._chain_dims = self.chain_shape.as_list()
        if None in self._chain_dims and not isinstance(parts[0], tf.TensorSpec):
            self._chain_dims = _get_leading_dims(parts[0], rank)

        if bijector is not None:
            parts = tf.nest.flatten(self._infer_free_state(state))
        self.part_shapes: list[tf.TensorShape] = [part.shape[rank:] for part in parts]
        if not all(shape.is_fully_defined() for shape in self.part_shapes):
            raise ValueError(
                f"The state's parts have shapes {_format_shapes(parts)}. Every axis after the "
                f"{rank} chain axes must have a static size."
            )
        self.part_sizes: list[int] = [shape.num_elements() for shape in self.part_shapes]
        self.size = sum(self.part_sizes)
        self.dtype: tf.DType = parts[0].dtype

    def create_zeros(self, shape: Sequence[int]) -> tf.Tensor:
        """Returns zeros `[*chains, *shape]`, even if the chain axes have only run-time sizes."""
        if any(dim is None for dim in self._chain_dims):
            raise ValueError(
                f"chain_shape={self.chain_shape} must be static if the state is a tf.TensorSpec."
            )
        return tf.zeros([*self._chain_dims, *shape], self.dtype)

    def flatten_state(self, state: State) -> tf.Tensor:
        """Returns the position of `state`, `[*chains, size]`."""
        return self.flatten_parts(self.unconstrain_state(state))

    def unflatten_state(self, position: tf.Tensor) -> State:
        """Inverts `flatten_state`."""
        return self.constrain_state(self.unflatten_parts(position))

    def flatten_parts(self, parts: State) -> tf.Tensor:
        """Like `flatten_state` without the bijector: for a free state, or for its gradient."""
        tensors = tf.nest.flatten(convert_state(parts))
        rank = _merge_chain_shape(self.chain_shape, tensors).rank
        flat_parts = [
            tf.reshape(tensor, [*_get_leading_dims(tensor, rank), size])
            for tensor, size in zip(tensors, self.part_sizes, strict=True)
        ]
        return tf.concat(flat_parts, axis=-1)

    def unflatten_parts(self, position: tf.Tensor) -> State:
        """Inverts `flatten_parts`. The parts keep all leading axes of `position`."""
        leading_dims = _get_leading_dims(position, len(position.shape) - 1)
        flat_parts = tf.split(position, self.part_sizes, axis=-1)
        parts = [
            tf.reshape(flat_part, [*leading_dims, *shape])
            for flat_part, shape in zip(flat_parts, self.part_shapes, strict=True)
        ]
        return tf.nest.pack_sequence_as(self._structure, parts)

    def flatten_points(self, points: State, name: str) -> tf.Tensor:
        """Flattens free states that are stacked along one leading axis to `[points, size]`.

        The parts of `points` may be arrays or Python lists. `name` identifies it in errors.
        """
        flat_parts = []
        values = flatten_up_to(self._structure, points, name)
        for value, shape in zip(values, self.part_shapes, strict=True):
            part = tf.cast(tf.convert_to_tensor(value, dtype_hint=self.dtype), self.dtype)
            if part.shape.rank == 0 or part.shape[1:].num_elements() != shape.num_elements():
                raise ValueError(
                    f"{name} must list its points along its first axis, each with shape {shape}, "
                    f"but has shape {part.shape}."
                )
            flat_parts.append(tf.reshape(part, [-1, shape.num_elements()]))
        return tf.concat(flat_parts, axis=-1)

    def constrain_state(self, free_state: State) -> State:
        """Maps a state from free coordinates to the support."""
        if self.bijector is None:
            return free_state
        return constraints.transform_state(self.bijector, "forward", free_state)

    def unconstrain_state(self, state: State) -> State:
        """Maps a state from the support to free coordinates."""
        if self.bijector is None:
            return state
        return constraints.transform_state(self.bijector, "inverse", convert_state(state))

    def unconstrain_target(self, target: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
        """Returns the log density of the free state, which includes the log Jacobian."""
        if self.bijector is None:
            return target

        def compute_free_log_prob(*arguments: Any, **keywords: Any) -> tf.Tensor:
            parts = tf.nest.flatten(keywords if isinstance(self._structure, Mapping) else arguments)
            # New tensors miss the bijector's cache, whose hits have no gradient.
            parts = [tf.identity(part) for part in parts]
            free_state = tf.nest.pack_sequence_as(self._structure, parts)
            log_prob = call_with_state(target, self.constrain_state(free_state))
            return log_prob + constraints.compute_log_det_jacobian(
                self.bijector, free_state, self.chain_shape.rank
            )

        return compute_free_log_prob

    def _infer_free_state(self, state: State) -> State:
        """Returns the free state, or symbolic tensors of its shapes if `state` has specs."""
        if not any(isinstance(part, tf.TensorSpec) for part in tf.nest.flatten(state)):
            return self.unconstrain_state(state)
        unconstrain = tf.function(self.unconstrain_state, autograph=False)
        return unconstrain.get_concrete_function(state).structured_outputs


def _convert_part(part: Any) -> tf.Tensor | tf.TensorSpec:
    return part if isinstance(part, tf.TensorSpec) else tf.convert_to_tensor(part)


def _merge_chain_shape(chain_shape: tf.TensorShape, parts: list[Any]) -> tf.TensorShape:
    """Checks that every part starts with `chain_shape`, and fills in its unknown sizes."""
    rank, merged_shape = chain_shape.rank, chain_shape
    for part in parts:
        if rank is None or not merged_shape.is_compatible_with(part.shape[:rank]):
            raise ValueError(
                f"The chain shape is {chain_shape}, but the state's parts have shapes "
                f"{_format_shapes(parts)}. The target must return one value for each chain, and "
                "the chains must be the leading axes of every part."
            )
        merged_shape = merged_shape.merge_with(part.shape[:rank])
    return merged_shape


def _get_leading_dims(tensor: tf.Tensor, rank: int) -> list[int | tf.Tensor]:
    """Returns the sizes of the first `rank` axes: integers if static, and otherwise tensors."""
    return [
        tf.shape(tensor)[axis] if size is None else size
        for axis, size in enumerate(tensor.shape[:rank])
    ]


def _format_shapes(parts: list[Any]) -> str:
    return ", ".join(str(part.shape) for part in parts)
