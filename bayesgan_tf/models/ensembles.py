"""A posterior over networks: the base class of the generators and the discriminators."""

from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from bayesgan_tf import mcmc
from bayesgan_tf.models.chains import Chains, ChainUpdate
from bayesgan_tf.models.instances import NetworkInstances
from bayesgan_tf.models.sampler import Sampler
from bayesgan_tf.models.serialization import ArgumentsConfig

MAX_MEMBERS = 128  # Each is a branch of the step's graph, and takes time to trace.


class EnsembleDraw(NamedTuple):
    """One set of weights for each member, and one for the trunk if there is one."""

    members: NetworkInstances
    trunk: NetworkInstances | None = None


class Ensemble(ArgumentsConfig, keras.Model):
    """An F-HMC posterior over networks: one region for each member, and a chain for the trunk.

    Args:
        member: The network that each member has its own copy of.
        trunk: A network that all members share, or None for members that share no weights.
        num_members: The number of regions, J.
        sampler: The kernel's settings.
        sharpness: Multiplies the mean log-likelihoods that the cross-mode move compares. The
            region weights stay nearly equal at 1, and follow smaller differences as it grows.
        spread: Scales the regions' standard deviations in draws from the posterior. At 0 each
            region gives its mean network.
        input_shape: The shape of one input, or a nested structure of shapes. It is required only
            if the first network has no `keras.Input`.
    """

    trunk_is_first: bool

    def __init__(
        self,
        member: keras.Model,
        trunk: keras.Model | None = None,
        *,
        num_members: int,
        sampler: Sampler,
        sharpness: float,
        spread: float,
        input_shape: Any,
        name: str,
    ) -> None:
        super().__init__(name=name, dtype="float32")
        if not 1 <= num_members <= MAX_MEMBERS:
            raise ValueError(f"num_members must be from 1 to {MAX_MEMBERS}, not {num_members}.")
        self.num_members, self.sampler = num_members, sampler
        self.sharpness, self.spread = sharpness, spread
        parts = [("members", member, num_members), ("trunk", trunk, 1)][: 1 if trunk is None else 2]
        if self.trunk_is_first:
            parts.reverse()
        shapes = input_shape or _get_declared_input_shape(parts[0][1])
        self.input_shape = shapes = keras.tree.map_shape_structure(tuple, shapes)
        self.trunk: Chains | None = None
        self.members: Chains
        for part, network, count in parts:
            chains = Chains(network, shapes, count, sampler, name=part)
            setattr(self, part, chains)
            shapes = chains.output_shapes
        self.output_shape = tuple(_get_first_shape(shapes))
        self.built = True

    @property
    def mixture(self) -> mcmc.Mixture:
        """The Gaussian mixture over the members' flattened weights (Eq. 4)."""
        return self.members.results.mixture

    @property
    def region_weights(self) -> tf.Tensor:
        """The paper's psi, `[num_members]`."""
        return self.members.read_result("mixture.weights")

    @property
    def chains(self) -> list[Chains]:
        """The members' chains and then the trunk's. `.keras` files store them under this name."""
        return [self.members] if self.trunk is None else [self.members, self.trunk]

    def get_residents(self, tape: tf.GradientTape | None = None) -> EnsembleDraw:
        """Returns the networks at the chains' current positions, watched by `tape`."""
        return EnsembleDraw(*(chains.get_residents(tape) for chains in self.chains))

    def draw_networks(self, seed: tf.Tensor, spread: float) -> EnsembleDraw:
        """Draws every member from its region."""
        member_seed, trunk_seed = tf.unstack(tf.random.split(seed))
        trunk = None if self.trunk is None else self.trunk.draw_instances(spread, trunk_seed)
        return EnsembleDraw(self.members.draw_instances(spread, member_seed), trunk)

    def get_mean_networks(self) -> EnsembleDraw:
        return self.draw_networks(tf.zeros([2], tf.int32), spread=0.0)

    def compute_updates(
        self,
        tape: tf.GradientTape,
        residents: EnsembleDraw,
        log_likelihoods: tf.Tensor,
        num_examples: int,
    ) -> list[ChainUpdate]:
        """Differentiates each member's mean log-likelihood, for the members and the trunk.

        The trunk's log-likelihood is the weighted mean of the members'. One backward pass of that
        mean serves both: a member's own gradient is its part of the result, divided by its weight.
        """
        weights = tf.maximum(self.region_weights, 1e-6)
        parts = [part for part in residents if part is not None]
        gradients = tape.gradient(log_likelihoods, [part.position for part in parts], weights)
        mean = tf.reduce_sum(weights * log_likelihoods, keepdims=True)
        values = log_likelihoods, mean
        scales = num_examples / weights[:, None], float(num_examples)
        return [
            ChainUpdate(
                num_examples * value, gradient * scale, self.sharpness * value, part.buffers
            )
            for part, gradient, value, scale in zip(parts, gradients, values, scales, strict=False)
        ]

    def compute_next_state(
        self, updates: list[ChainUpdate], seed: tf.Tensor
    ) -> list[list[tf.Tensor]]:
        """Returns the state after a kernel step of the members and the trunk."""
        return [
            chains.compute_next_state(update, tf.random.fold_in(seed, index))
            for index, (chains, update) in enumerate(zip(self.chains, updates, strict=True))
        ]

    def assign_state(self, state: list[list[tf.Tensor]]) -> None:
        for chains, values in zip(self.chains, state, strict=True):
            chains.assign_state(values)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = keras.saving.deserialize_keras_object(config)
        for network in filter(None, [arguments["member"], arguments["trunk"]]):
            for weight in network.weights:
                weight.constraint = None  # Format 1 accepted constraints, and never applied them.
        return cls(**arguments)

    def get_arguments(self) -> dict[str, Any]:
        return {
            "member": self.members.get_network(),
            "trunk": None if self.trunk is None else self.trunk.get_network(),
            "num_members": self.num_members,
            "sampler": self.sampler,
            "sharpness": self.sharpness,
            "spread": self.spread,
            "input_shape": self.input_shape,
        }


def _get_declared_input_shape(network: keras.Model) -> Any:
    if not hasattr(network, "input_shape"):
        raise ValueError(f"Start {network.name!r} with a keras.Input, or pass input_shape.")
    return keras.tree.map_shape_structure(lambda shape: shape[1:], network.input_shape)


def _get_first_shape(shapes: Any) -> tf.TensorShape:
    return tf.nest.flatten(keras.tree.map_shape_structure(tf.TensorShape, shapes))[0]
