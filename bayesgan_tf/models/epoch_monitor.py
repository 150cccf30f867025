"""The divergence check and the validation that follow each epoch of `BayesianNetwork.fit`."""

import math

import keras
import tensorflow as tf

from bayesgan_tf.models.supervised_data import Rows


class EpochMonitor(keras.callbacks.Callback):
    """Raises an error if a chain has diverged, and adds the validation scores to the logs."""

    def __init__(self, validation_rows: Rows | None, validation_freq: int | list[int]) -> None:
        super().__init__()
        self.validation_rows, self.validation_freq = validation_rows, validation_freq

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        position = self.model.posterior.members.position.value
        if not (math.isfinite(logs["loss"]) and math.isfinite(tf.reduce_sum(position))):
            self.model.posterior.draw_count.assign(0)
            raise FloatingPointError(
                f"A chain diverged in epoch {epoch + 1}: its loss or its weights are not finite. "
                "Standardize x, check that the network's outputs and gradients are finite, or "
                f"create the model again with a step_size below {self.model.step_size}."
            )
        frequency = self.validation_freq
        is_due = (
            epoch + 1 in frequency if isinstance(frequency, list) else not (epoch + 1) % frequency
        )
        if self.validation_rows is not None and is_due:
            x, y, weights = self.validation_rows
            scores = self.model.evaluate(x, y, sample_weight=weights, return_dict=True)
            logs.update({f"val_{name}": score for name, score in scores.items()})
