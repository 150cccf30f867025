"""Markov chains over the weights of one Keras network."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import psutil
import tensorflow as tf

from bayesgan_tf import mcmc
from bayesgan_tf.models.instances import NetworkInstances
from bayesgan_tf.models.sampler import Sampler
from bayesgan_tf.models.serialization import RenamedLayer

_MAX_WEIGHTS = 2**31 - 1  # TensorFlow counts a tensor's elements in int32.
_BYTES_PER_WEIGHT = 64  # Five floats of state, and their copies during a step or a save.


class ChainUpdate(NamedTuple):
    """One minibatch's estimates for a set of chains.

    Attributes:
        log_prob: Each chain's log-likelihood, scaled to the whole data set, `[chains]`.
        gradient: Its gradient, `[chains, size]`.
        log_mass: The scores that the cross-mode move compares, `[chains]`.
        buffers: The networks' new non-trainable values, such as batch-norm statistics.
    """

    log_prob: tf.Tensor
    gradient: tf.Tensor
    log_mass: tf.Tensor
    buffers: list[tf.Tensor]


class Chains(keras.Layer):
    """Stores `count` chains over a network's weights, and the kernel's results, as variables.

    Each chain's trainable weights are one row of `position`. The first row starts from the
    network's own weights and the others from new initializations. The network is never modified.
    A `.keras` file locates the variables by this class's name and by their order of creation.
    """

    def __init__(
        self, network: keras.Model, input_shape: Any, count: int, sampler: Sampler, name: str
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self.sampler = sampler
        outputs = network(_create_inputs(input_shape))
        self.output_shapes = tf.nest.map_structure(lambda output: output.shape[1:], outputs)
        _check_network(network, count)
        # A closure hides the network from Keras, which would count and save its weights.
        self.get_network = lambda: network
        networks = [network, *(_reinitialize(network, input_shape) for _ in range(count - 1))]

        rows = [np.concatenate([np.ravel(w) for w in net.trainable_variables]) for net in networks]
        self.position = self._add_variable("position", np.stack(rows), trainable=True)
        columns = zip(*(net.non_trainable_variables for net in networks), strict=True)
        self.buffers = [
            self._add_variable(f"buffer_{index}", np.stack([value.numpy() for value in column]))
            for index, column in enumerate(columns)
        ]
        # A region's mean network needs the mean of the statistics, not the resident's latest.
        self.mean_buffers = [self._add_variable(f"mean_{b.name}", b.numpy()) for b in self.buffers]

        specs = [tf.TensorSpec([count, *weight.shape]) for weight in network.trainable_variables]
        layout = mcmc.StateLayout(specs, tf.TensorShape([count]))
        results = sampler.create_results(tf.convert_to_tensor(self.position), layout)
        self._results = {
            path: self._add_variable(path, value.numpy())
            for path, value in _flatten_with_paths(results)
        }
        structure = tf.nest.map_structure(lambda _: None, results)
        self._pack_results = lambda leaves: tf.nest.pack_sequence_as(structure, leaves)
        self.built = True

    @property
    def results(self) -> mcmc.SGFHMCResults:
        """The kernel's results after the latest step."""
        return self._pack_results([self.read_result(path) for path in self._results])

    @property
    def step(self) -> tf.Tensor:
        return self.read_result("inner_results.step")

    def read_result(self, path: str) -> tf.Tensor:
        """Reads one leaf of `results`, such as "mixture.means". Exports omit the unread ones."""
        return tf.convert_to_tensor(self._results[path])

    def get_residents(self, tape: tf.GradientTape | None) -> NetworkInstances:
        """Returns the networks at the chains' current positions, watched by `tape`."""
        position = tf.convert_to_tensor(self.position)
        if tape is not None:
            tape.watch(position)
        return self.create_instances(position)

    def draw_instances(self, spread: float, seed: tf.Tensor) -> NetworkInstances:
        """Eq. 4: draws a network from each region's Gaussian.

        `spread` multiplies the standard deviations, so 0 gives the regions' means.
        """
        position = self.read_result("mixture.means")
        if spread:
            noise = tf.random.stateless_normal(position.shape, seed)
            position += spread * tf.sqrt(self.read_result("mixture.covariances")) * noise
        return self.create_instances(position, self.mean_buffers)

    def create_instances(
        self, position: tf.Tensor, buffers: list[keras.Variable] | None = None
    ) -> NetworkInstances:
        """Returns the networks at `position`; by default, with the residents' buffers."""
        values = [tf.convert_to_tensor(buffer) for buffer in buffers or self.buffers]
        return NetworkInstances(self.get_network(), position, values)

    def compute_next_state(self, update: ChainUpdate, seed: tf.Tensor) -> list[tf.Tensor]:
        """Returns the variables' values after one kernel step, for `assign_state`."""
        estimate = mcmc.Estimate(update.log_prob, grads=update.gradient, log_mass=update.log_mass)
        position, results = self.sampler.create_kernel(lambda _: estimate).one_step(
            tf.convert_to_tensor(self.position), self.results, seed
        )
        buffers, means = [], []
        for buffer, mean in zip(update.buffers, self.mean_buffers, strict=True):
            # A re-seeded chain needs its parent's statistics, but not its parent's dropout seeds.
            if buffer.dtype.is_floating:
                buffer, mean = (tf.gather(rows, results.parents) for rows in (buffer, mean.value))
                counts = tf.reshape(results.mixture.counts, [-1] + [1] * (buffer.shape.rank - 1))
                means.append(mean + (buffer - mean) / counts)
            else:
                means.append(buffer)
            buffers.append(buffer)
        return [position, *buffers, *means, *tf.nest.flatten(results)]

    def assign_state(self, values: list[tf.Tensor]) -> None:
        variables = [self.position, *self.buffers, *self.mean_buffers, *self._results.values()]
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)

    def assign_initial_state(self, position: np.ndarray, buffers: list[np.ndarray]) -> None:
        """Moves the chains and their regions' means, before the first step."""
        for variable in self.position, self._results["mixture.means"]:
            variable.assign(position)
        for variable, value in zip([*self.buffers, *self.mean_buffers], buffers * 2, strict=True):
            variable.assign(value)

    def _add_variable(
        self, name: str, value: np.ndarray, trainable: bool = False
    ) -> keras.Variable:
        variable = self.add_weight(
            name=name, shape=value.shape, dtype=value.dtype.name, initializer="zeros",
            trainable=trainable, autocast=False,
        )  # fmt: skip
        variable.assign(value)
        return variable


class WeightAverage(RenamedLayer):
    """Each chain's mean position over the whole run."""

    format_1_name = "Past"

    def __init__(self, chains: Chains) -> None:
        super().__init__(name="weight_average", dtype="float32")
        self.get_chains = lambda: chains  # Keras must not count their weights again.
        self.position = self.add_weight(chains.position.shape, "zeros", trainable=False)
        self.position.assign(chains.position.numpy())
        self.built = True

    def create_instances(self) -> NetworkInstances:
        return self.get_chains().create_instances(tf.convert_to_tensor(self.position))

    def update_average(self) -> None:
        chains = self.get_chains()
        count = tf.cast(chains.step + 1, tf.float32)
        self.position.assign(self.position + (chains.position - self.position) / count)


def _create_inputs(input_shape: Any) -> Any:
    """Returns a `keras.Input` for a shape, or for each shape of a nested structure."""
    return keras.tree.map_shape_structure(keras.Input, input_shape)


def _check_network(network: keras.Model, count: int) -> None:
    if not network.trainable_variables:
        raise ValueError(f"The network {network.name!r} has no trainable weights to sample.")
    size = sum(math.prod(variable.shape) for variable in network.trainable_variables)
    limit = min(_MAX_WEIGHTS, psutil.virtual_memory().total // _BYTES_PER_WEIGHT)
    if count * size > limit:
        raise ValueError(
            f"{count} copies of a network of {size:,} weights exceed this machine's limit of "
            f"{limit:,} weights. Use a lower num_members, a shared trunk or smaller examples."
        )
    if constrained := [weight.path for weight in network.trainable_variables if weight.constraint]:
        raise ValueError(
            f"The weight {constrained[0]} has a constraint, which the kernel cannot apply. "
            "Reparameterize the layer, for example with a softplus of an unconstrained weight."
        )
    if any(variable.name == "vector_u" for variable in network.non_trainable_variables):
        raise ValueError(
            "keras.layers.SpectralNormalization assigns its layer's weights, which only the "
            "kernel may update. Use the gradient penalty of the Wasserstein likelihood instead."
        )


def _reinitialize(network: keras.Model, input_shape: Any) -> keras.Model:
    """Returns a clone with new trainable weights and seeds. Frozen weights keep their values."""
    clone = keras.models.clone_model(network)
    if not clone.built:
        clone(_create_inputs(input_shape))
    for new, old in zip(clone.non_trainable_weights, network.non_trainable_weights, strict=True):
        new.assign(old)
    return clone


def _flatten_with_paths(nest: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, tf.Tensor]]:
    """Yields each tensor with its dotted path, in the order of `tf.nest.flatten`."""
    if tf.is_tensor(nest):
        yield ".".join(path), nest
        return
    if isinstance(nest, Mapping):
        items = sorted(nest.items())
    else:
        items = list(zip(getattr(nest, "_fields", range(len(nest))), nest, strict=True))
    for key, value in items:
        yield from _flatten_with_paths(value, (*path, str(key)))
