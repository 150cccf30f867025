"""The chains, the prior and the stored draws of a `BayesianNetwork`."""

import math
from typing import Any

import keras
import psutil
import tensorflow as tf

from bayesgan_tf.models.chains import ChainUpdate
from bayesgan_tf.models.ensembles import Ensemble, EnsembleDraw
from bayesgan_tf.models.instances import NetworkInstances
from bayesgan_tf.models.sampler import Sampler

# The gamma hyperprior on the precision of each weight tensor.
_PRECISION_CONCENTRATION = 1.0
_PRECISION_RATE = 0.1
_MAX_UNANCHORED_SIZE = 1024
_INITIAL_NOISE_VARIANCE = 0.15


class InstancesWithNoise(NetworkInstances):
    """Networks with a noise variance for each output, `[instances, outputs]`, as a last buffer."""

    def __init__(self, network: keras.Model, position: tf.Tensor, buffers: list[tf.Tensor]) -> None:
        *network_buffers, self.noise_variance = buffers
        super().__init__(network, position, network_buffers)

    @property
    def buffers(self) -> list[tf.Tensor]:
        return [*super().buffers, self.noise_variance]

    def compute_outputs(self, inputs: Any, training: bool) -> tf.Tensor:
        """Runs every instance, and returns float32 of shape `[instances, rows, outputs]`."""
        outputs = [self(index, inputs, training, training) for index in range(len(self))]
        stacked = tf.cast(tf.stack(tf.nest.flatten(outputs)), tf.float32)
        return tf.reshape(stacked, [len(self), -1, self.noise_variance.shape[-1]])


class NetworkPosterior(Ensemble):
    """Chains over a network's weights and noise variances, and `num_draws` states of each chain.

    The noise variances are relative to the targets' variances. A classifier ignores them.
    """

    trunk_is_first = True

    def __init__(
        self,
        network: keras.Model,
        input_shape: Any,
        num_chains: int,
        num_draws: int,
        sampler: Sampler,
    ) -> None:
        super().__init__(
            network, num_members=num_chains, sampler=sampler, sharpness=0.0, spread=0.0,
            input_shape=input_shape, name="posterior",
        )  # fmt: skip
        shape = num_chains, math.prod(self.output_shape)
        self.noise_variance = self._add_state("noise_variance", shape, "float32")
        self.noise_variance.assign(tf.fill(shape, _INITIAL_NOISE_VARIANCE))
        state = self._get_chain_state()
        byte_count = 4 * num_draws * sum(math.prod(variable.shape) for variable in state)
        if byte_count > psutil.virtual_memory().total / 2:
            raise ValueError(
                f"num_chains={num_chains} and num_draws={num_draws} need {byte_count / 1e9:.0f} GB "
                "for the draws, which is over half of this machine's memory. Lower either."
            )
        self.draws = [
            self._add_state(f"{variable.name}_draws", (num_draws, *variable.shape), variable.dtype)
            for variable in state
        ]
        self.draw_count = self._add_state("draw_count", (), "int64")

    def get_residents(self, tape: tf.GradientTape | None = None) -> EnsembleDraw:
        position, *buffers = map(tf.convert_to_tensor, self._get_chain_state())
        if tape is not None:
            tape.watch(position)
        return EnsembleDraw(InstancesWithNoise(self.members.get_network(), position, buffers))

    def compute_next_state(
        self, updates: list[ChainUpdate], seed: tf.Tensor
    ) -> list[list[tf.Tensor]]:
        *buffers, noise_variance = updates[0].buffers
        state = super().compute_next_state([updates[0]._replace(buffers=buffers)], seed)
        return [*state, [noise_variance]]

    def assign_state(self, state: list[list[tf.Tensor]]) -> None:
        super().assign_state(state[:-1])
        self.noise_variance.assign(state[-1][0])

    def store_draw(self, index: tf.Tensor) -> None:
        """Stores the chains' current state at `index`, and discards the draws after it."""
        index = tf.minimum(index, self.draw_count.value)  # A changed schedule must leave no gap.
        for draws, variable in zip(self.draws, self._get_chain_state(), strict=True):
            rows = tf.convert_to_tensor(variable)[None]
            draws.value.scatter_update(tf.IndexedSlices(rows, index[None]))
        self.draw_count.assign(index + 1)

    def count_networks(self) -> tf.Tensor:
        """Returns the number of stored draws over all chains."""
        return tf.cast(self.draw_count.value, tf.int32) * self.num_members

    def run_draws(self, inputs: Any, indices: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the outputs `[draws, rows, outputs]` and noise scales `[draws, 1, outputs]`."""

        def run_draw(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            coordinates = [[index // self.num_members, index % self.num_members]]
            position, *buffers = (tf.gather_nd(draws.value, coordinates) for draws in self.draws)
            instance = InstancesWithNoise(self.members.get_network(), position, buffers)
            return instance.compute_outputs(inputs, False)[0], tf.sqrt(instance.noise_variance)

        signature = tf.float32, tf.float32
        return tf.map_fn(run_draw, indices, parallel_iterations=1, fn_output_signature=signature)

    def compute_log_prior(self, position: tf.Tensor) -> tf.Tensor:
        """Returns each chain's unnormalized log prior density, `[chains]`.

        Each weight tensor is normal, with a precision that has a gamma hyperprior. Integrating the
        precision out gives a multivariate Student's t, whose gradient is the weight decay under
        the precision's conditional mean.
        """
        shapes = [variable.shape for variable in self.members.get_network().trainable_variables]
        parts = tf.split(tf.square(position), list(map(math.prod, shapes)), axis=-1)
        log_prior = tf.zeros(self.num_members)
        for shape, squares in zip(shapes, parts, strict=True):
            concentration, rate = _choose_hyperprior(shape)
            ratio = tf.reduce_sum(squares, axis=-1) / (2 * rate)
            log_prior -= (concentration + math.prod(shape) / 2) * tf.math.log1p(ratio)
        return log_prior

    def _get_chain_state(self) -> list[keras.Variable]:
        return [self.members.position, *self.members.buffers, self.noise_variance]

    def _add_state(self, name: str, shape: tuple[int, ...], dtype: str) -> keras.Variable:
        return self.add_weight(shape, "zeros", dtype, trainable=False, autocast=False, name=name)


def _choose_hyperprior(shape: tuple[int, ...]) -> tuple[float, float]:
    """Returns the concentration and the rate of the gamma prior on a weight tensor's precision.

    The data constrain few of a large tensor's weights, so under a vague hyperprior a small error in
    the temperature changes its scale exponentially. Each weight beyond `_MAX_UNANCHORED_SIZE`
    therefore adds one pseudo-observation with the variance 4 / fan-in.
    """
    pseudo_count = max(math.prod(shape) - _MAX_UNANCHORED_SIZE, 0)
    pseudo_squares = 4 * pseudo_count / math.prod(shape[:-1])
    return _PRECISION_CONCENTRATION + pseudo_count / 2, _PRECISION_RATE + pseudo_squares / 2
