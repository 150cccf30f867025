"""Temperature scaling of a classifier's probabilities (Guo et al., 2017)."""

import keras
import numpy as np
import tensorflow as tf

_MIN_PROBABILITY = 1e-30
_LOG_EXPONENTS = np.linspace(-2.5, 2.5, 251)
_PRIOR_DEVIATION = 0.5  # Of the exponent's logarithm. It bounds the fit if no example is wrong.


class TemperatureScaling(keras.Layer):
    """Raises probabilities to one power and normalizes them, which keeps the classes' order."""

    def __init__(self) -> None:
        super().__init__(name="temperature_scaling", dtype="float32")
        self.exponent = self.add_weight((), "ones", trainable=False)
        self.built = True

    def call(self, probabilities: tf.Tensor) -> tf.Tensor:
        log_probs = tf.math.log(tf.maximum(probabilities, _MIN_PROBABILITY))
        return tf.nn.softmax(self.exponent * log_probs)

    def fit_exponent(self, probabilities: np.ndarray, labels: np.ndarray) -> None:
        """Sets the exponent to its posterior mode, given unscaled predictions of held-out rows."""
        log_probs = np.log(np.maximum(probabilities, _MIN_PROBABILITY))

        def compute_loss(log_exponent: float) -> float:
            logits = np.exp(log_exponent) * log_probs
            losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(labels)), labels]
            return losses.sum() + (log_exponent / _PRIOR_DEVIATION) ** 2 / 2

        self.exponent.assign(np.exp(min(_LOG_EXPONENTS, key=compute_loss)))
