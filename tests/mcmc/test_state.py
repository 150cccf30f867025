import collections
import math

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp

from bayesgan_tf.mcmc import StateLayout
from bayesgan_tf.mcmc.structures import call_with_state

tfb, tfd = tfp.bijectors, tfp.distributions
Pair = collections.namedtuple("Pair", ["second", "first"])


def create_random_state(seed):
    """Returns `(state, chain_shape)`: a random nest of positive float64 tensors."""
    random = np.random.default_rng(seed)

    def draw_shape():
        return random.integers(1, 4, random.integers(3)).tolist()

    def create_node(depth):
        kind = random.integers(5) if depth else 0
        if kind == 0:
            return tf.constant(random.uniform(0.1, 3, chain_shape + draw_shape()), tf.float64)
        children = [
            create_node(depth - 1) for _ in range(2 if kind == 1 else random.integers(1, 4))
        ]
        if kind == 1:
            return Pair(*children)
        if kind == 2:
            return dict(zip("cab", children, strict=False))
        return children if kind == 3 else tuple(children)

    chain_shape = draw_shape()
    return create_node(depth=3), chain_shape


def concatenate_parts(state, chain_shape):
    return np.concatenate([np.reshape(p, [*chain_shape, -1]) for p in tf.nest.flatten(state)], -1)


def assert_states_close(actual, expected, rtol=0):
    tf.nest.assert_same_structure(actual, expected)
    for pair in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        np.testing.assert_allclose(*pair, rtol=rtol, strict=True)


@pytest.mark.parametrize("seed", range(20))
class TestRandomStructures:
    def test_round_trip_is_exact(self, seed):
        state, chain_shape = create_random_state(seed)
        layout = StateLayout(state, chain_shape)
        position = layout.flatten_state(state)
        np.testing.assert_array_equal(position, concatenate_parts(state, chain_shape), strict=True)
        assert layout.part_shapes == [p.shape[len(chain_shape) :] for p in tf.nest.flatten(state)]
        assert layout.size == position.shape[-1]
        assert_states_close(layout.unflatten_state(position), state)

    def test_round_trip_with_bijectors_uses_free_coordinates(self, seed):
        state, chain_shape = create_random_state(seed)
        # Each part has a different bijector, so that a wrong pairing fails.
        powers = [1.0 + index for index in range(len(tf.nest.flatten(state)))]
        bijectors = [tfb.Exp()(tfb.Scale(np.float64(power))) for power in powers]
        layout = StateLayout(state, chain_shape, tf.nest.pack_sequence_as(state, bijectors))
        free_parts = [
            np.log(part) / power for part, power in zip(tf.nest.flatten(state), powers, strict=True)
        ]
        position = layout.flatten_state(state)
        np.testing.assert_allclose(position, concatenate_parts(free_parts, chain_shape), 1e-12)
        assert_states_close(layout.unflatten_state(position), state, rtol=1e-12)

    def test_specs_give_the_same_layout_as_tensors(self, seed):
        state, chain_shape = create_random_state(seed)
        layout = StateLayout(tf.nest.map_structure(tf.TensorSpec.from_tensor, state), chain_shape)
        assert layout.part_shapes == StateLayout(state, chain_shape).part_shapes
        assert layout.create_zeros([2]).shape == [*chain_shape, 2] and layout.dtype == tf.float64
        assert_states_close(layout.unflatten_state(layout.flatten_state(state)), state)

    def test_free_target_receives_the_state_and_adds_the_log_jacobian(self, seed):
        state, chain_shape = create_random_state(seed)
        layout = StateLayout(state, chain_shape, tf.nest.map_structure(lambda _: tfb.Exp(), state))

        def target(*arguments, **keywords):
            assert bool(keywords) == isinstance(state, dict)
            return -tf.reduce_sum(concatenate_parts(keywords or arguments, chain_shape), -1)

        values = concatenate_parts(state, chain_shape)
        log_prob = call_with_state(
            layout.unconstrain_target(target), layout.unconstrain_state(state)
        )
        np.testing.assert_allclose(log_prob, np.sum(np.log(values) - values, -1))


@pytest.mark.parametrize(
    "convert", [tf.identity, tf.TensorSpec.from_tensor], ids=["tensor", "spec"]
)
def test_bijector_may_change_the_size(convert):
    simplex = tf.constant([[0.2, 0.3, 0.5]] * 4)
    layout = StateLayout(convert(simplex), [4], tfb.IteratedSigmoidCentered())
    assert layout.part_shapes == [[2]]
    assert_states_close(layout.unflatten_state(layout.flatten_state(simplex)), simplex, rtol=1e-6)


def test_multipart_bijector_accepts_a_dict():
    model = tfd.JointDistributionNamedAutoBatched(
        {"upper": tfd.Exponential(1.0), "bounded": lambda upper: tfd.Uniform(0.0, upper)}
    )
    state = {"upper": tf.constant([2.0, 4.0]), "bounded": tf.constant([1.0, 2.0])}
    layout = StateLayout(state, [2], model.experimental_default_event_space_bijector())
    position = layout.flatten_state(state)
    np.testing.assert_allclose(position[:, 0], 0, atol=1e-6)  # The midpoint of (0, upper).
    assert_states_close(layout.unflatten_state(position), state, rtol=1e-6)
    log_prob = layout.unconstrain_target(model.log_prob)(**layout.unflatten_parts(position))
    upper = state["upper"].numpy()
    np.testing.assert_allclose(log_prob, -upper + np.log(-np.expm1(-upper)) - math.log(4), 1e-5)


def test_chain_axes_may_have_run_time_sizes():
    @tf.function(input_signature=[tf.TensorSpec([None, 2, 3])], autograph=False)
    def run_round_trip(state):
        layout = StateLayout(state, [None])
        result = layout.unflatten_state(layout.flatten_state(state))
        assert result.shape.as_list() == [None, 2, 3]
        return result, layout.create_zeros([layout.size])

    state = tf.reshape(tf.range(30.0), [5, 2, 3])
    assert_states_close(run_round_trip(state), (state, tf.zeros([5, 6])))


def test_points_are_flattened_in_the_order_of_the_parts():
    layout = StateLayout({"b": tf.zeros([4, 2]), "a": tf.zeros([4])}, [4])
    points = layout.flatten_points({"b": [[1, 2], [3, 4]], "a": np.array([5.0, 6.0])}, "points")
    np.testing.assert_array_equal(points, np.float32([[5, 1, 2], [6, 3, 4]]), strict=True)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ({"a": [1.0, 2.0]}, "initial_modes must list its points along its first axis"),
        ({"b": [[1.0, 2.0]]}, "initial_modes must be a dict with the state's keys"),
    ],
)
def test_invalid_points_raise(points, message):
    with pytest.raises(ValueError, match=message):
        StateLayout({"a": tf.zeros([4, 2])}, [4]).flatten_points(points, "initial_modes")


@pytest.mark.parametrize(
    ("state", "bijector", "message"),
    [
        ([], None, "at least one part"),
        ([tf.TensorSpec([3]), tf.TensorSpec([2, 3])], None, "leading axes of every part"),
        (tf.TensorSpec([3, None]), None, "must have a static size"),
        ([np.ones(3), np.ones(3)], tfb.Exp(), "has 2 parts, but bijector has 1"),
        ({"a": np.ones(3), "b": np.ones(3)}, [tfb.Exp()] * 2, "bijector must be a dict"),
    ],
)
def test_invalid_state_or_bijector_raises(state, bijector, message):
    with pytest.raises(ValueError, match=message):
        StateLayout(state, [3], bijector)
