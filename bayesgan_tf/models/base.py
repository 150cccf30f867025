"""The base class of Keras models that `fit` samples from their posterior."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from bayesgan_tf.models import replicas
from bayesgan_tf.models.chains import ChainUpdate
from bayesgan_tf.models.devices import has_accelerator
from bayesgan_tf.models.ensembles import Ensemble, EnsembleDraw

type Logs = dict[str, tf.Tensor]


class BayesianModel(keras.Model):
    """Takes one F-HMC step of each ensemble for each batch, under any `tf.distribute` strategy.

    A subclass implements `get_ensembles` and `compute_log_likelihoods`. This class replaces Keras's
    training function, which would compile the all-reduce with XLA and fails across workers.

    Args:
        num_examples: The size of the data set, by which the mean log-likelihoods are multiplied.
        seed: With the step number, it determines all noise.
        name: The Keras name.
    """

    def __init__(self, num_examples: int | None, seed: int, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self.num_examples, self.seed = num_examples, seed
        self.uses_xla = False

    def get_ensembles(self) -> dict[str, Ensemble]:
        """Returns the ensembles by name. As a property, it would move their `.keras` paths."""
        raise NotImplementedError

    def read_batch(self, data: Any) -> Any:
        """Converts an element of `fit`'s input to a batch, whose first tensor has the rows."""
        return data

    def run_forward_pass(self, draws: list[EnsembleDraw], batch: Any, seed: tf.Tensor) -> Any:
        """Returns the `batch` argument of the next two methods, with any results they share."""
        return batch

    def compute_log_likelihoods(
        self, draws: list[EnsembleDraw], batch: Any, seed: tf.Tensor
    ) -> list[tf.Tensor]:
        """Returns each member's mean log-likelihood, `[members]`, for each ensemble."""
        raise NotImplementedError

    def compute_penalties(
        self, draws: list[EnsembleDraw], batch: Any, seed: tf.Tensor
    ) -> list[tf.Tensor]:
        """Returns the regularizers to subtract from those log-likelihoods, in the same form."""
        return [tf.zeros(len(draw.members)) for draw in draws]

    def compute_statistics(self, batch: Any) -> Logs:
        """Returns means over the forward pass's result, which `train_step` then returns."""
        return {}

    @property
    def step(self) -> tf.Tensor:
        """The number of training steps taken."""
        return next(iter(self.get_ensembles().values())).members.step

    def get_state_variables(self) -> dict[str, keras.Variable]:
        """Returns every variable that training updates, by a path like `generator/trunk/region`."""
        return {
            f"{name}/{chains.name}/{variable.name}": variable
            for name, ensemble in self.get_ensembles().items()
            for chains in ensemble.chains
            for variable in chains.weights
        }

    def create_loss_metrics(self) -> None:
        """Adds a mean loss for each ensemble. A subclass calls it last in its constructor."""
        self._loss_metrics = [keras.metrics.Mean(f"{name}_loss") for name in self.get_ensembles()]

    def compile(
        self, optimizer: None = None, *, jit_compile: bool | str = "auto", **kwargs: Any
    ) -> None:
        """Takes Keras's `jit_compile`, `steps_per_execution` and `run_eagerly`.

        By default XLA compiles the step on accelerators only: its CPU convolutions are slow.
        """
        if optimizer is not None or kwargs.get("loss") is not None:
            raise ValueError(
                f"A {type(self).__name__} takes no optimizer or loss: see Sampler and Likelihood."
            )
        for ensemble in self.get_ensembles().values():
            ensemble.sampler.create_kernel(tf.identity)  # Validates the settings.
        super().compile(optimizer=None, jit_compile=False, **kwargs)
        requests_xla = has_accelerator() if jit_compile == "auto" else bool(jit_compile)
        self.uses_xla = requests_xla and not self.run_eagerly
        run = self._run_steps
        self._run_compiled_steps = run if self.run_eagerly else tf.function(run, autograph=False)

    def get_compile_config(self) -> None:
        """Saves nothing: the compile options depend on the machine that loads the model."""

    def make_train_function(self, force: bool = False) -> None:
        self.train_function = lambda batches: self.run_steps(batches, self.steps_per_execution)

    def run_steps(self, batches: Any, count: int) -> Logs:
        """Trains on the iterator's next `count` batches, or on all that remain.

        Returns the mean losses since `reset_metrics`.
        """
        step_count, logs = self._run_compiled_steps(batches, tf.constant(count))
        if not step_count:
            raise StopIteration
        return logs

    def train_step(self, data: Any) -> Logs:
        """One iteration of Algorithm 1 for every ensemble, from one shared forward pass."""
        ensembles = self.get_ensembles().values()
        step_seed = tf.stack([tf.convert_to_tensor(self.seed, tf.int64), self.step])
        batch_seed, *kernel_seeds = tf.unstack(tf.random.split(step_seed, 1 + len(ensembles)))
        batch = self.read_batch(data)
        estimates = self._compile_pure(self.estimate_updates)(batch, batch_seed)
        # Averaging here keeps the replicas identical, so the kernels need no strategy.
        row_count = tf.shape(tf.nest.flatten(batch)[0])[0]
        all_updates, statistics = replicas.average_over_replicas(estimates, row_count)
        for ensemble, updates, loss, seed in zip(
            ensembles, all_updates, self._loss_metrics, kernel_seeds, strict=True
        ):
            mean = tf.reduce_sum(ensemble.region_weights * updates[0].log_prob)
            loss.update_state(-mean / self.num_examples)
            ensemble.assign_state(self._compile_pure(ensemble.compute_next_state)(updates, seed))
        return statistics

    def estimate_updates(self, batch: Any, seed: tf.Tensor) -> tuple[list[list[ChainUpdate]], Logs]:
        """Returns each ensemble's penalized log-likelihoods and gradients, and the statistics.

        It assigns nothing.
        """
        assert self.num_examples is not None
        ensembles = self.get_ensembles().values()
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            draws = [ensemble.get_residents(tape) for ensemble in ensembles]
            batch = self.run_forward_pass(draws, batch, seed)
            # The order determines the rounding of the gradients, and so a resumed run's weights.
            penalties = self.compute_penalties(draws, batch, seed)
            log_likelihoods = self.compute_log_likelihoods(draws, batch, seed)
            totals = list(map(tf.subtract, log_likelihoods, penalties))
        updates = [
            ensemble.compute_updates(tape, draw, total, self.num_examples)
            for ensemble, draw, total in zip(ensembles, draws, totals, strict=True)
        ]
        return updates, self.compute_statistics(batch)

    def _compile_pure(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Applies XLA to a part of the step that has no assignments and no collectives."""
        if not self.uses_xla:
            return function
        return tf.function(function, jit_compile=True, autograph=False)

    def _run_steps(self, batches: Any, count: tf.Tensor) -> tuple[tf.Tensor, Logs]:
        strategy = self.distribute_strategy

        def run_step(step_count: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            optional = batches.get_next_as_optional()

            def train_on_batch() -> tf.Tensor:
                batch = optional.get_value()
                if not isinstance(batches, tf.distribute.DistributedIterator):
                    batch = replicas.shard_batch(strategy, batch)
                strategy.run(self.train_step, args=(batch,))
                return step_count + 1

            has_batch = optional.has_value()
            return tf.cond(has_batch, train_on_batch, lambda: step_count), has_batch

        step_count, _ = tf.while_loop(
            lambda step_count, has_batch: has_batch & (step_count < count),
            run_step,
            (tf.constant(0), tf.constant(True)),
            parallel_iterations=1,
        )
        logs = {loss.name: loss.result() for loss in self._loss_metrics}
        return step_count, logs | {"loss": tf.add_n(list(logs.values()))}

    def _maybe_symbolic_build(self, *_: Any, **__: Any) -> None:
        """Does nothing: the model is built already, and Keras's version fails across workers."""
