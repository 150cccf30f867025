"""Checks the arguments of `BayesianGAN.fit`, and converts its input to `Batch` fields."""

import numbers
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from bayesgan_tf.models.inputs import Batch, unpack_batch
from bayesgan_tf.models.validation import InputSpec, Survey

type Arguments = dict[str, Any]

_INTEGER_MINIMUMS = {
    "batch_size": 1,
    "epochs": 0,
    "initial_epoch": 0,
    "steps_per_epoch": 1,
    "validation_steps": 1,
    "validation_batch_size": 1,
}
_ARRAY_ONLY = "y", "sample_weight", "batch_size", "validation_split"
_OPTIMIZER_CALLBACKS = (
    keras.callbacks.LearningRateScheduler,
    keras.callbacks.ReduceLROnPlateau,
    keras.callbacks.SwapEMAWeights,
)


def prepare_fit_arguments(arguments: Arguments, spec: InputSpec) -> tuple[Arguments, int | None]:
    """Returns the arguments for Keras's `fit`, and the number of training rows if it is known."""
    arguments = {name: value for name, value in arguments.items() if value is not None}
    check_fit_options(arguments)
    class_weights = spec.read_class_weights(arguments.pop("class_weight", None))
    if isinstance(data := arguments.get("x"), tf.data.Dataset):
        if unused := [name for name in _ARRAY_ONLY if np.any(arguments.get(name, 0))]:
            raise ValueError(f"{unused[0]} has no effect when x is a tf.data.Dataset.")
    else:
        data = _split_arrays(arguments)
    if "validation_data" in arguments:
        if spec.class_count is None:
            raise ValueError("Validation needs the SemiSupervised likelihood, and labels.")
        spec.survey_input(arguments["validation_data"], "the validation data")

    survey = spec.survey_input(data)
    weighting = _Weighting(survey, class_weights)
    if isinstance(data, tf.data.Dataset):
        arguments["x"] = _prepare_dataset(data, spec, weighting)
    else:
        arguments["x"] = _prepare_arrays(data[0], survey, weighting)
    return arguments, survey.row_count


class _Weighting:
    """Scales `sample_weight`, and its product with `class_weight`, to a mean of 1.

    Unnormalized weights would shift the balance of the real, generated and labeled terms.
    """

    def __init__(self, survey: Survey, class_weights: np.ndarray | None) -> None:
        self.class_weights, self.real_mean, self.label_mean = class_weights, 1.0, 1.0
        real, label = self.compute_weights(survey.labels, survey.weights)
        if real is not None:
            self.real_mean = float(np.mean(real))
        if label is not None and (is_labeled := survey.labels >= 0).any():
            self.label_mean = float(np.mean(label.numpy()[is_labeled]))
        if not (self.real_mean and self.label_mean):
            raise ValueError("sample_weight and class_weight give every (labeled) row weight 0.")

    def compute_weights(self, labels: Any, sample_weights: Any) -> tuple[Any, Any]:
        """Returns the `real_weights` and `label_weights` of a `Batch`."""
        real = label = None
        if sample_weights is not None:
            weights = tf.reshape(tf.cast(sample_weights, tf.float32), [-1])
            real, label = weights / self.real_mean, weights / self.label_mean
        if self.class_weights is not None:
            indices = tf.reshape(tf.cast(labels, tf.int32), [-1]) % len(self.class_weights)
            factors = tf.gather(self.class_weights, indices)
            label = factors / self.label_mean if label is None else factors * label
        return real, label


def check_fit_options(arguments: Arguments) -> None:
    """Raises ValueError for an invalid count, validation option or callback."""
    for name, minimum in _INTEGER_MINIMUMS.items():
        value = arguments.get(name, minimum)
        if not (isinstance(value, numbers.Integral) and int(value) >= minimum):
            raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    frequency = arguments.get("validation_freq", 1)
    if not (isinstance(frequency, list) or (isinstance(frequency, int) and frequency >= 1)):
        raise ValueError(f"validation_freq must be a positive integer or a list: {frequency!r}.")
    if not 0 <= (fraction := arguments.get("validation_split", 0)) < 1:
        raise ValueError(f"validation_split must be in [0, 1), not {fraction}.")
    if fraction and "validation_data" in arguments:
        raise ValueError("Pass validation_split or validation_data, not both.")
    for callback in keras.tree.flatten(arguments.get("callbacks", [])):
        if isinstance(callback, _OPTIMIZER_CALLBACKS):
            raise ValueError(
                f"{type(callback).__name__} needs an optimizer. Pass a schedule, such as Anneal, "
                "as Sampler.step_size."
            )


def _split_arrays(arguments: Arguments) -> tuple[Any, ...]:
    """Takes `(x, y, sample_weight)` out of `arguments`, and moves `validation_split`'s rows."""
    x: Any = arguments.get("x")
    if not hasattr(x, "shape") and not isinstance(x, list):
        raise TypeError(f"x must be an array or a tf.data.Dataset, not {type(x).__name__}.")
    columns = [arguments.pop(name, None) for name in ("x", "y", "sample_weight")]
    arrays = [None if column is None else np.asarray(column) for column in columns]
    if fraction := arguments.pop("validation_split", 0):
        # Hold out before pairing, or held-out labels would be paired with training rows.
        index = len(x) - int(len(x) * fraction)
        arguments["validation_data"] = tuple(a if a is None else a[index:] for a in arrays)
        arrays = [a if a is None else a[:index] for a in arrays]
    return tuple(arrays)


def _prepare_arrays(x: np.ndarray, survey: Survey, weighting: _Weighting) -> dict[str, Any]:
    """Pairs every row with a labeled example, so that few labels still fill each batch."""
    real_weights, label_weights = weighting.compute_weights(survey.labels, survey.weights)
    batch = Batch(x, real_weights=real_weights)
    if (labeled_rows := np.flatnonzero(survey.labels >= 0)).size:
        rows = np.resize(labeled_rows, len(x))
        label_weights = None if label_weights is None else tf.gather(label_weights, rows)
        batch = Batch(x, x[rows], survey.labels[rows], real_weights, label_weights)
    return _to_dict(batch)


def _prepare_dataset(
    dataset: tf.data.Dataset, spec: InputSpec, weighting: _Weighting
) -> tf.data.Dataset:
    def prepare_batch(*data: Any) -> dict[str, tf.Tensor]:
        batch = unpack_batch(data)
        real_weights, label_weights = weighting.compute_weights(batch.labels, batch.real_weights)
        if spec.class_count is None or batch.labels is None:
            return _to_dict(Batch(batch.real, real_weights=real_weights))
        labels = tf.cast(batch.labels, tf.int32)  # The survey saw only a prefix of an endless set.
        is_valid = tf.reduce_all((labels >= -1) & (labels < spec.class_count))
        with tf.control_dependencies([tf.debugging.Assert(is_valid, [spec.describe_labels()])]):
            labels = tf.identity(labels)
        return _to_dict(Batch(batch.real, batch.labeled, labels, real_weights, label_weights))

    return dataset.map(tf.autograph.experimental.do_not_convert(prepare_batch))


def _to_dict(batch: Batch) -> dict[str, Any]:
    return {name: field for name, field in batch._asdict().items() if field is not None}
