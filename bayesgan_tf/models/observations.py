"""The distributions of a `BayesianNetwork`'s targets, given its network's outputs."""

import math
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from bayesgan_tf.models.inspection import OutputRange
from bayesgan_tf.models.supervised_data import Rows

_MIN_PROBABILITY = 1e-30
# The noise prior adds this to the sum of squared standardized residuals, so that a network that
# interpolates its targets keeps a positive noise scale.
_PRIOR_SUM_OF_SQUARES = 0.04


class ObservationModel(keras.Layer):
    """Maps `outputs`, `[draws, rows, outputs]`, and `noise_scale` to a distribution of targets."""

    metric_name: ClassVar[str] = "accuracy"

    def __init__(self, output_count: int, output_range: OutputRange) -> None:
        super().__init__(name="observations", dtype="float32")
        self.output_count, self.output_range = output_count, output_range
        self.built = True

    def read_targets(self, y: np.ndarray) -> np.ndarray:
        """Checks `y`, and returns it as float32 of shape `[rows, outputs]`."""
        if y.shape[1:] != (self.output_count,) and (y.ndim, self.output_count) != (1, 1):
            raise ValueError(
                f"The network has {self.output_count} outputs, but y has shape {y.shape}."
            )
        return y.reshape(-1, self.output_count).astype(np.float32)

    def adapt_to_rows(self, rows: Rows, is_first_fit: bool) -> None:
        """Reads the statistics of the training rows, before a `fit`."""

    def estimate_noise_variance(
        self, outputs: tf.Tensor, y: tf.Tensor, weights: tf.Tensor, row_count: int
    ) -> tf.Tensor | None:
        """Returns a batch's estimate of each chain's noise variance, if the model has noise."""
        return None

    def compute_baseline_loss(self, y: np.ndarray) -> float:
        """Returns the mean negative log density of `y` under a model that ignores its inputs."""
        raise NotImplementedError

    def compute_mean(self, outputs: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def compute_log_prob(self, outputs: tf.Tensor, noise_scale: tf.Tensor, y: Any) -> tf.Tensor:
        """Returns each target's log density, `[draws, rows]`."""
        raise NotImplementedError

    def draw_targets(self, outputs: tf.Tensor, noise_scale: tf.Tensor, seed: Any) -> tf.Tensor:
        raise NotImplementedError

    def compute_metric(self, mean: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        """Returns the metric `metric_name` of the predictive `mean`."""
        raise NotImplementedError


class Gaussian(ObservationModel):
    """Real targets with normal noise. An unbounded network predicts the standardized target."""

    metric_name = "rmse"

    def __init__(self, output_count: int, output_range: OutputRange) -> None:
        super().__init__(output_count, output_range)
        self.target_mean = self.add_weight((output_count,), "zeros", trainable=False, name="mean")
        self.target_scale = self.add_weight((output_count,), "ones", trainable=False, name="scale")
        self.mean_weight = self.add_weight((), "ones", trainable=False, name="mean_weight")

    def adapt_to_rows(self, rows: Rows, is_first_fit: bool) -> None:
        y, weights = rows.y.astype(np.float64), rows.weights.astype(np.float64)
        self.mean_weight.assign(weights.mean())
        if is_first_fit:  # Afterwards, the chains' weights depend on these units.
            mean = np.average(y, 0, weights)
            deviation = np.sqrt(np.average(np.square(y - mean), 0, weights))
            self.target_mean.assign(mean)
            self.target_scale.assign(np.where(np.ptp(y, axis=0) > 0, deviation, 1.0))

    def estimate_noise_variance(
        self, outputs: tf.Tensor, y: tf.Tensor, weights: tf.Tensor, row_count: int
    ) -> tf.Tensor:
        squares = weights[:, None] * tf.square(self._compute_residuals(outputs, y))
        mean_square = tf.reduce_mean(squares, axis=1) + _PRIOR_SUM_OF_SQUARES / row_count
        return mean_square / self.mean_weight.value

    def compute_baseline_loss(self, y: np.ndarray) -> float:
        deviation = np.maximum(y.std(axis=0, dtype=np.float64), self.target_scale.numpy())
        return float(np.log(deviation * math.sqrt(2 * math.pi * math.e)).sum())

    def compute_mean(self, outputs: tf.Tensor) -> tf.Tensor:
        if self.output_range != "unbounded":
            return outputs  # A final activation gives the range in the target's own units.
        return self.target_mean.value + self.target_scale.value * outputs

    def compute_log_prob(self, outputs: tf.Tensor, noise_scale: tf.Tensor, y: Any) -> tf.Tensor:
        squares = tf.square(self._compute_residuals(outputs, y) / noise_scale)
        normalizer = noise_scale * self.target_scale.value * math.sqrt(2 * math.pi)
        return -tf.reduce_sum(squares / 2 + tf.math.log(normalizer), axis=-1)

    def draw_targets(self, outputs: tf.Tensor, noise_scale: tf.Tensor, seed: Any) -> tf.Tensor:
        noise = noise_scale * tf.random.stateless_normal(tf.shape(outputs), seed)
        return self.compute_mean(outputs) + self.target_scale.value * noise

    def compute_metric(self, mean: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        squares = np.square(mean - y, dtype=np.float64).mean(axis=-1)
        return math.sqrt(np.average(squares, weights=weights))

    def _compute_residuals(self, outputs: tf.Tensor, y: Any) -> tf.Tensor:
        """Returns the residuals in units of `target_scale`."""
        if self.output_range != "unbounded":
            return (y - outputs) / self.target_scale.value
        return (y - self.target_mean.value) / self.target_scale.value - outputs


class Categorical(ObservationModel):
    """One class for each row. The network returns logits or ends with a softmax."""

    def __init__(self, output_count: int, output_range: OutputRange) -> None:
        super().__init__(output_count, output_range)
        if output_count < 2:
            raise ValueError(
                'The "categorical" likelihood needs one output for each class, but the network has '
                'only one. Use "bernoulli" for a single logit.'
            )
        if output_range not in ("unbounded", "simplex"):
            raise ValueError(
                'The "categorical" likelihood needs logits or a softmax, but the network ends with '
                "another activation, such as sigmoid, tanh or relu. Remove that activation."
            )

    def read_targets(self, y: np.ndarray) -> np.ndarray:
        if y.shape[1:] in ((), (1,)):
            if (is_invalid := ~np.isin(y, range(self.output_count))).any():
                raise ValueError(
                    f"y must hold class indices from 0 to {self.output_count - 1}, but it has "
                    f"{y[is_invalid][0]}."
                )
            return keras.utils.to_categorical(y.ravel(), self.output_count).astype(np.float32)
        y = super().read_targets(y)
        if y.min() < 0 or not np.allclose(y.sum(axis=-1), 1, atol=1e-3):
            raise ValueError("y must hold class indices, or one-hot rows that sum to 1.")
        return y

    def compute_baseline_loss(self, y: np.ndarray) -> float:
        return math.log(self.output_count)

    def compute_mean(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.nn.softmax(self._compute_logits(outputs))

    def compute_log_prob(self, outputs: tf.Tensor, noise_scale: tf.Tensor, y: Any) -> tf.Tensor:
        return tf.reduce_sum(y * tf.nn.log_softmax(self._compute_logits(outputs)), axis=-1)

    def draw_targets(self, outputs: tf.Tensor, noise_scale: tf.Tensor, seed: Any) -> tf.Tensor:
        logits = tf.reshape(self._compute_logits(outputs), [-1, self.output_count])
        labels = tf.random.stateless_categorical(logits, 1, seed)
        return tf.reshape(tf.one_hot(labels, self.output_count), tf.shape(outputs))

    def compute_metric(self, mean: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(mean.argmax(axis=-1) == y.argmax(axis=-1), weights=weights))

    def _compute_logits(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs if self.output_range == "unbounded" else _compute_safe_log(outputs)


class Bernoulli(ObservationModel):
    """An independent binary target for each output, which is a logit or a sigmoid."""

    def __init__(self, output_count: int, output_range: OutputRange) -> None:
        super().__init__(output_count, output_range)
        if output_range not in ("unbounded", "unit_interval"):
            raise ValueError(
                'The "bernoulli" likelihood needs logits or a sigmoid, but the network ends with '
                "another activation, such as softmax, tanh or relu. Remove that activation."
            )

    def read_targets(self, y: np.ndarray) -> np.ndarray:
        y = super().read_targets(y)
        if y.min() < 0 or y.max() > 1:
            raise ValueError(f"y must be from 0 to 1, but it is from {y.min():g} to {y.max():g}.")
        return y

    def compute_baseline_loss(self, y: np.ndarray) -> float:
        return self.output_count * math.log(2)

    def compute_mean(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(outputs) if self.output_range == "unbounded" else outputs

    def compute_log_prob(self, outputs: tf.Tensor, noise_scale: tf.Tensor, y: Any) -> tf.Tensor:
        if self.output_range == "unbounded":
            log_true, log_false = tf.math.log_sigmoid(outputs), tf.math.log_sigmoid(-outputs)
        else:
            log_true, log_false = _compute_safe_log(outputs), _compute_safe_log(1 - outputs)
        return tf.reduce_sum(y * log_true + (1 - y) * log_false, axis=-1)

    def draw_targets(self, outputs: tf.Tensor, noise_scale: tf.Tensor, seed: Any) -> tf.Tensor:
        uniform_draws = tf.random.stateless_uniform(tf.shape(outputs), seed)
        return tf.cast(uniform_draws < self.compute_mean(outputs), tf.float32)

    def compute_metric(self, mean: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(((mean > 0.5) == (y > 0.5)).mean(axis=-1), weights=weights))


OBSERVATION_MODELS: dict[str, type[ObservationModel]] = {
    "gaussian": Gaussian,
    "categorical": Categorical,
    "bernoulli": Bernoulli,
}


def _compute_safe_log(probabilities: tf.Tensor) -> tf.Tensor:
    return tf.math.log(tf.maximum(probabilities, _MIN_PROBABILITY))
