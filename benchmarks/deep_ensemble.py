"""A deep ensemble (Lakshminarayanan et al., 2017) that trains for a given processor time."""

import math
import time

import keras
import numpy as np
import tensorflow as tf
from uci_data import Split, score_mixture

MEMBER_COUNT = 8
BATCH_SIZE = 64
LEARNING_RATES = 0.003, 0.02
STEPS_PER_VALIDATION = 200


class DeepEnsemble:
    """Networks with one hidden layer, which predict a mean and a variance.

    All members are one batched computation, and XLA compiles the loop over steps.
    """

    def __init__(self, feature_count: int, hidden_units: int) -> None:
        shapes = (feature_count, hidden_units), (1, hidden_units), (hidden_units, 2), (1, 2)
        self.weights = [keras.Variable("zeros", (MEMBER_COUNT, *shape)) for shape in shapes]
        self.optimizer = keras.optimizers.Adam()
        self.optimizer.build(self.weights)
        self.run_steps = tf.function(self._run_steps, jit_compile=True)
        self.predict = tf.function(self._predict)

    def score_split(self, split: Split, seconds: float) -> dict[str, float]:
        """Trains at each learning rate, and tests the checkpoint of best validation likelihood.

        The rates share the time equally and decay by a cosine. Validation takes a tenth of the
        training rows, up to 1,000.
        """
        mean, deviation = split.train_y.mean(), split.train_y.std()
        x, y = split.train_x, ((split.train_y - mean) / deviation).astype(np.float32)
        count = min(len(y) // 10, 1000)
        training = tf.constant(x[count:]), tf.constant(y[count:])
        random = np.random.default_rng(0)

        def run_steps() -> None:
            shape = STEPS_PER_VALIDATION, MEMBER_COUNT, BATCH_SIZE
            self.run_steps(*training, tf.constant(random.integers(len(y) - count, size=shape)))

        def score_validation_rows() -> float:
            means, scales = map(np.asarray, self.predict(x[:count]))
            return score_mixture(means, scales, y[:count])["log_likelihood"]

        run_steps()  # Compilation is outside the time limit.
        score_validation_rows()
        best_score, best_outputs, step_count = -math.inf, None, 0
        for learning_rate in LEARNING_RATES:
            self._initialize(random)
            start_time, duration = time.process_time(), seconds / len(LEARNING_RATES)
            while (progress := (time.process_time() - start_time) / duration) < 1:
                self.optimizer.learning_rate = learning_rate * math.cos(math.pi / 2 * progress) ** 2
                run_steps()
                step_count += STEPS_PER_VALIDATION
                if (score := score_validation_rows()) > best_score:
                    best_score, best_outputs = score, self.predict(split.test_x)
        means, scales = (deviation * np.asarray(values, np.float64) for values in best_outputs)
        return score_mixture(mean + means, scales, split.test_y) | {"steps": step_count}

    def _initialize(self, random: np.random.Generator) -> None:
        for index, weight in enumerate(self.weights):
            limit = 0 if index % 2 else math.sqrt(6 / sum(weight.shape[1:]))
            weight.assign(random.uniform(-limit, limit, weight.shape))
        for variable in self.optimizer.variables:
            variable.assign(tf.zeros(variable.shape, variable.dtype))

    def _predict(self, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        kernel, bias, output_kernel, output_bias = (weight.value for weight in self.weights)
        outputs = tf.nn.relu(tf.matmul(x, kernel) + bias) @ output_kernel + output_bias
        return outputs[..., 0], tf.sqrt(tf.nn.softplus(outputs[..., 1]) + 1e-6)

    def _run_steps(self, x: tf.Tensor, y: tf.Tensor, indices: tf.Tensor) -> None:
        for rows in indices:
            with tf.GradientTape() as tape:
                means, scales = self._predict(tf.gather(x, rows))
                losses = tf.square((tf.gather(y, rows) - means) / scales) / 2 + tf.math.log(scales)
                loss = tf.reduce_sum(losses) / BATCH_SIZE
            self.optimizer.apply(tape.gradient(loss, self.weights), self.weights)
