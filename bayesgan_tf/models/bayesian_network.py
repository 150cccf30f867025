"""The posterior over the weights of any Keras model, for regression or classification."""

import math
import numbers
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from bayesgan_tf.checks import require_positive_integers
from bayesgan_tf.models import supervised_data
from bayesgan_tf.models.base import BayesianModel, Logs
from bayesgan_tf.models.devices import has_accelerator
from bayesgan_tf.models.ensembles import MAX_MEMBERS, Ensemble, EnsembleDraw
from bayesgan_tf.models.epoch_monitor import EpochMonitor
from bayesgan_tf.models.fit_arguments import check_fit_options
from bayesgan_tf.models.inspection import (
    get_declared_shape,
    list_layers,
    probe_outputs,
    warn_if_unstandardized,
)
from bayesgan_tf.models.network_posterior import InstancesWithNoise, NetworkPosterior
from bayesgan_tf.models.observations import OBSERVATION_MODELS
from bayesgan_tf.models.sampling_schedule import SamplingSchedule
from bayesgan_tf.models.serialization import ArgumentsConfig, register
from bayesgan_tf.models.supervised_data import Rows
from bayesgan_tf.models.validation import read_weights

_DEFAULT_EPOCHS = 100
_DEFAULT_MIN_STEPS = 4000
_NOISE_MEMORY = 12  # The averaging window of the noise variances, in steps.
_MAX_EXCESS_LOSS = 1.0  # In nats, over a model that ignores x.
_STEPS_PER_EXECUTION = 32
_PREDICTION_BATCH_SIZE = 512


@register
class BayesianNetwork(ArgumentsConfig, BayesianModel):
    """Samples the weights of a Keras model from their posterior, under `fit`.

    The noise scale and each weight tensor's prior scale are inferred with the weights. The first
    60% of a `fit` is the warm-up, and the rest stores the draws that predictions average.

    Example:
        >>> x = np.random.default_rng(0).normal(size=(200, 1))
        >>> model = BayesianNetwork(keras.Sequential([keras.layers.Dense(1)]), "gaussian", 2)
        >>> history = model.fit(x, 50 + 3 * x, epochs=100, verbose=0)
        >>> round(model.predict([[2.0]]).item()), model.draw_predictions(x, 400).shape
        (56, (400, 200, 1))

    Args:
        network: A model with one output vector for each row. The first chain starts from its
            weights, which are never modified. Its frozen weights are not sampled.
        likelihood: "gaussian" for real targets, "categorical" for one class in each row, or
            "bernoulli" for a binary target at each output.
        num_chains: The number of independent chains, which have equal weight.
        num_draws: The number of draws that each chain stores.
        step_size: The largest learning rate after the warm-up, in the units of Adam's.
        temperature: The chains sample the posterior to the power 1 / temperature.
        seed: It determines the batches and the noise. Keras's seed determines the initial weights.
        input_shape: The shape of one row, or a list or dict of shapes. By default it comes from
            the network's `keras.Input`, or else from the first `fit`.
    """

    def __init__(
        self,
        network: keras.Model,
        likelihood: str,
        num_chains: int = 8,
        num_draws: int = 32,
        step_size: float = 0.008,
        temperature: float = 1.0,
        seed: int = 0,
        input_shape: Any = None,
    ) -> None:
        super().__init__(None, seed, name="bayesian_network")
        self.network, self.likelihood = network, likelihood
        self.num_chains, self.num_draws = num_chains, num_draws
        self.step_size, self.temperature = step_size, temperature
        self._check_arguments()
        self.schedule = SamplingSchedule()
        # Closures hide these from Keras, which would track their lists and dicts.
        self._get_compile_options: Callable[[], dict[str, Any]] = dict
        self._get_input_shape: Callable[[], Any] = lambda: None
        if (input_shape := input_shape or get_declared_shape(network)) is not None:
            self._create_state(input_shape)

    def get_ensembles(self) -> dict[str, Ensemble]:
        return {"network": self.posterior} if self.built else {}

    def get_state_variables(self) -> dict[str, keras.Variable]:
        posterior = self.posterior
        variables = [posterior.noise_variance, *posterior.draws, posterior.draw_count]
        variables += [*self.schedule.weights, *self.observations.weights]
        return super().get_state_variables() | {f"network/{v.name}": v for v in variables}

    def compile(
        self, optimizer: None = None, *, jit_compile: bool | str = "auto", **kwargs: Any
    ) -> None:
        """Takes `jit_compile`, `steps_per_execution` and `run_eagerly`. Calling it is optional."""
        if optimizer is not None or kwargs.get("loss") is not None or kwargs.get("metrics"):
            raise ValueError(
                "A BayesianNetwork takes no optimizer, loss or metrics: its likelihood sets them."
            )
        self._get_compile_options = lambda: {"jit_compile": jit_compile, **kwargs}
        if jit_compile == "auto":
            layers = list_layers(self.network)
            uses_xla = has_accelerator() and all(layer.supports_jit for layer in layers)
        else:
            uses_xla = bool(jit_compile)
        options: dict[str, Any] = {"steps_per_execution": _STEPS_PER_EXECUTION} | kwargs
        with self.distribute_strategy.scope():
            super().compile(jit_compile=uses_xla, **options)

    def fit(
        self,
        x: Any,
        y: Any = None,
        batch_size: int | None = 64,
        epochs: int | None = None,
        verbose: int | str = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        *,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        validation_freq: int = 1,
    ) -> keras.callbacks.History:
        """Runs a warm-up from the chains' current state, and replaces the stored draws.

        The arguments are Keras's. A dataset is read into memory, and divided into new batches.
        `epochs` defaults to 100, or to as many as give 4,000 steps. A row with `sample_weight` 2
        counts as two rows.

        Raises:
            FloatingPointError: If a chain diverges.
        """
        if not shuffle:
            raise ValueError("shuffle must be True: the sampler needs random batches.")
        options = {
            "batch_size": batch_size,
            "epochs": epochs,
            "initial_epoch": initial_epoch,
            "validation_split": validation_split,
            "validation_data": validation_data,
            "validation_freq": validation_freq,
            "callbacks": callbacks,
        }
        check_fit_options({name: value for name, value in options.items() if value is not None})
        rows, validation_rows = self._read_rows(x, y, sample_weight), None
        if validation_split:
            index = len(rows.y) - math.ceil(len(rows.y) * validation_split)
            rows, validation_rows = map(rows.select_rows, (slice(index), slice(index, None)))
        elif isinstance(validation_data, tf.data.Dataset):
            validation_rows = self._read_rows(validation_data)
        elif validation_data is not None:
            validation_rows = self._read_rows(*validation_data)
        rows = self._prepare_training_rows(rows)

        batch_count = math.ceil(len(rows.y) / (batch_size or 64))
        if epochs is None:
            epochs = max(_DEFAULT_EPOCHS, math.ceil(_DEFAULT_MIN_STEPS / batch_count))
        step, step_count = int(self.step), max(epochs - initial_epoch, 0) * batch_count
        if len(rows.y) != self.num_examples:
            self.num_examples = len(rows.y)  # It is a constant of the traced step.
            self.compile(**self._get_compile_options())
        start = max(step - initial_epoch * batch_count, 0)
        self.schedule.step_range.assign([start, step + step_count])
        self._batches_per_epoch, self._epoch_step = batch_count, 0
        monitor = EpochMonitor(validation_rows, validation_freq)
        history = super().fit(
            supervised_data.create_training_batches(rows, batch_count, self.seed, step),
            epochs=epochs,
            verbose=verbose,
            callbacks=[monitor, *keras.tree.flatten(callbacks or [])],
            shuffle=False,
            initial_epoch=initial_epoch,
            steps_per_epoch=batch_count,
        )
        if step_count:
            self._warn_if_unconverged(rows)
        return history

    def predict(self, x: Any, batch_size: int | None = None, verbose: int | str = 0) -> np.ndarray:
        """Returns the posterior predictive mean, or the class probabilities, `[rows, outputs]`."""
        means = [
            tf.reduce_mean(self.observations.compute_mean(outputs), axis=0)
            for outputs, _ in self._run_batches(self._read_inputs(x), batch_size)
        ]
        return np.concatenate(means)

    def draw_predictions(
        self,
        x: Any,
        count: int,
        *,
        include_noise: bool = True,
        seed: int = 0,
        batch_size: int | None = None,
    ) -> np.ndarray:
        """Draws targets from the posterior predictive distribution, `[count, rows, outputs]`.

        One draw uses the same network for all rows. Classes are one-hot. Without `include_noise`,
        the draws are those networks' means or class probabilities, whose spread is epistemic.
        """
        if not (isinstance(count, numbers.Integral) and count >= 1):
            raise ValueError(f"count must be a positive integer, not {count!r}.")
        inputs = self._read_inputs(x)
        networks = np.random.default_rng(seed).permutation(int(self.posterior.count_networks()))
        batches = list(self._run_batches(inputs, batch_size, networks[:count]))
        repeats = np.arange(count) % len(networks)
        outputs = tf.gather(tf.concat([batch[0] for batch in batches], axis=1), repeats)
        if not include_noise:
            return self.observations.compute_mean(outputs).numpy()
        noise_scale = tf.gather(batches[0][1], repeats)
        return self.observations.draw_targets(outputs, noise_scale, [self.seed, seed]).numpy()

    def compute_log_densities(self, x: Any, y: Any, batch_size: int | None = None) -> np.ndarray:
        """Returns each target's log posterior predictive density or probability, `[rows]`."""
        return self._score_rows(self._read_rows(x, y), batch_size)[1]

    def evaluate(
        self,
        x: Any,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = 0,
        sample_weight: Any = None,
        return_dict: bool = False,
    ) -> list[float] | dict[str, float]:
        """Returns `loss`, the mean negative log predictive density, and `rmse` or `accuracy`."""
        rows = self._read_rows(x, y, sample_weight)
        means, log_densities = self._score_rows(rows, batch_size)
        metric = self.observations.compute_metric(means, rows.y, rows.weights)
        loss = -float(np.average(log_densities, weights=rows.weights))
        scores = {"loss": loss, self.observations.metric_name: metric}
        return scores if return_dict else list(scores.values())

    def call(self, inputs: Any) -> tf.Tensor:
        """Returns the result of `predict` as a tensor, with no checks."""
        indices = tf.range(self.posterior.count_networks())
        outputs, _ = self._run_draws(self._convert_inputs(inputs), indices)
        return tf.reduce_mean(self.observations.compute_mean(outputs), axis=0)

    def make_train_function(self, force: bool = False) -> None:
        self.train_function = self._run_epoch_steps

    def train_step(self, data: Any) -> Logs:
        index = self.schedule.compute_draw_index(self.step, self.num_draws)
        statistics = super().train_step(data)
        self.posterior.store_draw(index)
        return statistics

    def compute_log_likelihoods(
        self, draws: list[EnsembleDraw], batch: Any, seed: tf.Tensor
    ) -> list[tf.Tensor]:
        (x, y, weights), members = batch, draws[0].members
        assert isinstance(members, InstancesWithNoise) and self.num_examples is not None
        outputs = members.compute_outputs(self._convert_inputs(x), training=True)
        noise_scale = tf.sqrt(members.noise_variance)[:, None]
        log_probs = self.observations.compute_log_prob(outputs, noise_scale, y)
        # A running mean tracks the noise variance's conditional posterior, which is narrow. It
        # converges faster than gradient steps, and like any buffer is averaged over the replicas.
        estimate = self.observations.estimate_noise_variance(outputs, y, weights, self.num_examples)
        if estimate is not None:
            members.noise_variance += (estimate - members.noise_variance) / _NOISE_MEMORY
        return [tf.reduce_mean(weights * log_probs, axis=-1)]

    def compute_penalties(
        self, draws: list[EnsembleDraw], batch: Any, seed: tf.Tensor
    ) -> list[tf.Tensor]:
        log_prior = self.posterior.compute_log_prior(draws[0].members.position)
        return [-self.schedule.compute_prior_weight(self.step) * log_prior / self.num_examples]

    def get_arguments(self) -> dict[str, Any]:
        names = "network", "likelihood", "num_chains", "num_draws", "step_size", "temperature"
        arguments = {name: getattr(self, name) for name in (*names, "seed")}
        return arguments | {"input_shape": self._get_input_shape()}

    def _check_arguments(self) -> None:
        if not isinstance(self.network, keras.Model):
            raise TypeError(f"network must be a keras.Model, not {type(self.network).__name__}.")
        if self.likelihood not in OBSERVATION_MODELS:
            raise ValueError(
                f"likelihood must be one of {list(OBSERVATION_MODELS)}, not {self.likelihood!r}."
            )
        require_positive_integers(self, "num_chains", "num_draws")
        if self.num_chains > MAX_MEMBERS:
            raise ValueError(f"num_chains must be at most {MAX_MEMBERS}, not {self.num_chains}.")
        if not 0 < self.step_size < math.inf:
            raise ValueError(f"step_size must be positive and finite, not {self.step_size}.")
        if not 0 <= self.temperature < math.inf:
            raise ValueError(f"temperature must be finite and at least 0, not {self.temperature}.")

    def _create_state(self, input_shape: Any) -> None:
        shape = keras.tree.map_shape_structure(tuple, input_shape)
        output_count, output_range = probe_outputs(self.network, shape)
        self._get_input_shape = lambda: shape
        self.observations = OBSERVATION_MODELS[self.likelihood](output_count, output_range)
        self.posterior = NetworkPosterior(
            self.network,
            shape,
            self.num_chains,
            self.num_draws,
            self.schedule.create_sampler(self.network, self.step_size, self.temperature),
        )
        input_spec = keras.tree.map_shape_structure(lambda s: tf.TensorSpec([None, *s]), shape)
        signature = [input_spec, tf.TensorSpec([None], tf.int32)]
        self._run_draws = tf.function(self.posterior.run_draws, signature, autograph=False)
        self.built = True
        self.create_loss_metrics()

    def _read_rows(self, x: Any, y: Any = None, sample_weight: Any = None) -> Rows:
        if isinstance(x, tf.data.Dataset):
            if y is not None or sample_weight is not None:
                raise ValueError("y and sample_weight must be None when x is a tf.data.Dataset.")
            x, y, sample_weight = supervised_data.collect_dataset(x)
        if y is None:
            raise ValueError("y is required: pass x and y, or a dataset of (x, y) batches.")
        if not self.built:
            with self.distribute_strategy.scope():
                self._create_state(supervised_data.infer_input_shape(x))
        x = supervised_data.read_inputs(x, self._get_input_shape())
        y = self.observations.read_targets(supervised_data.read_array(y, "y"))
        if (row_count := supervised_data.count_rows(x)) != len(y):
            raise ValueError(f"x has {row_count} rows, but y has {len(y)}.")
        weights = np.ones(row_count) if sample_weight is None else sample_weight
        if not (weights := read_weights(weights, row_count)).any():
            raise ValueError("sample_weight gives every row weight 0.")
        return Rows(x, y, weights)

    def _read_inputs(self, x: Any) -> Any:
        self._require_draws()
        if isinstance(x, tf.data.Dataset):
            x = supervised_data.collect_dataset(x)[0]
        return supervised_data.read_inputs(x, self._get_input_shape())

    def _prepare_training_rows(self, rows: Rows) -> Rows:
        """Drops the rows of weight 0, and adapts the target's units and the step to the rest."""
        if not rows.weights.any():
            raise ValueError("validation_split leaves no training row of positive weight.")
        if not rows.weights.all():
            rows = rows.select_rows(rows.weights > 0)
        warn_if_unstandardized(self.network, rows.x)
        self.observations.adapt_to_rows(rows, is_first_fit=int(self.step) == 0)
        return rows

    def _warn_if_unconverged(self, rows: Rows) -> None:
        """Detects chains that are finite, but far from the posterior."""
        rows = rows.select_rows(slice(None, None, math.ceil(len(rows.y) / _PREDICTION_BATCH_SIZE)))
        loss = -np.average(self._score_rows(rows, None)[1], weights=rows.weights)
        baseline = self.observations.compute_baseline_loss(rows.y)
        if loss > baseline + _MAX_EXCESS_LOSS:
            warnings.warn(
                f"The chains have diverged or not converged: their training loss is {loss:.3g}, "
                f"and a model that ignores x has {baseline:.3g}. Standardize x, use more epochs, "
                f"or use a step_size below {self.step_size}.",
                RuntimeWarning,
                stacklevel=3,
            )

    def _run_epoch_steps(self, batches: Any) -> Logs:
        """Runs `steps_per_execution` steps, or the rest of the epoch if that is shorter."""
        count = min(self.steps_per_execution, self._batches_per_epoch - self._epoch_step)
        self._epoch_step = (self._epoch_step + count) % self._batches_per_epoch
        return {"loss": self.run_steps(batches, count)["loss"]}

    def _convert_inputs(self, x: Any) -> Any:
        """Casts to float32, and restores the lists that `tf.data` has made tuples."""
        shapes = keras.tree.map_shape_structure(tf.TensorShape, self._get_input_shape())
        tensors = [tf.cast(part, tf.float32) for part in tf.nest.flatten(x)]
        return tf.nest.pack_sequence_as(shapes, tensors)

    def _run_batches(
        self, x: Any, batch_size: int | None, indices: np.ndarray | None = None
    ) -> Iterator[tuple[tf.Tensor, tf.Tensor]]:
        """Yields each batch's outputs and noise scales under the draws `indices`, or under all."""
        if indices is None:
            indices = np.arange(int(self.posterior.count_networks()))
        for batch in supervised_data.iterate_batches(x, batch_size or _PREDICTION_BATCH_SIZE):
            outputs, noise_scale = self._run_draws(
                self._convert_inputs(batch), indices.astype(np.int32)
            )
            if not np.isfinite(outputs).all():
                raise FloatingPointError("The network's outputs for x are not finite.")
            yield outputs, noise_scale

    def _score_rows(self, rows: Rows, batch_size: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's predictive mean and log predictive density."""
        self._require_draws()
        means, log_densities, start = [], [], 0
        for outputs, noise_scale in self._run_batches(rows.x, batch_size):
            y, start = rows.y[start : start + outputs.shape[1]], start + outputs.shape[1]
            log_probs = self.observations.compute_log_prob(outputs, noise_scale, y)
            log_densities.append(tf.reduce_logsumexp(log_probs, axis=0) - math.log(len(outputs)))
            means.append(tf.reduce_mean(self.observations.compute_mean(outputs), axis=0))
        return np.concatenate(means), np.concatenate(log_densities)

    def _require_draws(self) -> None:
        if not self.built or int(self.posterior.count_networks()) == 0:
            raise ValueError("The model has no posterior draws. Call fit first.")
