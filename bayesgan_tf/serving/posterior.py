"""A trained model, with the codec and the class names of its training data."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, overload

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from bayesgan_tf import data
from bayesgan_tf.models import BayesianGAN
from bayesgan_tf.models.discriminators import Prediction
from bayesgan_tf.models.novelty import NoveltyStatistics, compute_novelty
from bayesgan_tf.persistence.run_directory import RunDirectory

type Label = str | int  # A class's name, which is a number if the data's labels were.


class Posterior:
    """A trained Bayesian GAN whose inputs and outputs are in the training data's own units.

    Attributes:
        model: The Keras model, which works in the networks' units.
        codec: Converts between the two.
        classes: The classes' names, in the order of the probabilities.
        novelty_statistics: Describe the training data's features, or None if the run has none.
    """

    def __init__(
        self,
        model: BayesianGAN,
        codec: data.Codec,
        classes: Sequence[str],
        novelty_statistics: NoveltyStatistics | None = None,
    ) -> None:
        self.model, self.codec, self.classes = model, codec, tuple(classes)
        self.novelty_statistics = novelty_statistics
        self._compute_novelty = tf.function(
            functools.partial(compute_novelty, model.discriminators, novelty_statistics),
            [tf.TensorSpec([None, *codec.shape])],
            autograph=False,
        )

    def generate(
        self, num_samples: int, seed: int = 0, region: int | None = None, label: Label | None = None
    ) -> np.ndarray:
        """Samples from the mixture or one region: uint8 images, or vectors in the data's units.

        For conditional generators, `label` is one of `classes`. Without it the classes are mixed,
        in the proportions of the training labels.
        """
        return np.concatenate(list(self.stream_samples(num_samples, seed, region, label)))

    def stream_samples(
        self, num_samples: int, seed: int = 0, region: int | None = None, label: Label | None = None
    ) -> Iterator[np.ndarray]:
        """Yields the same samples in batches."""
        generators = self.model.require_generators()
        index = None if label is None else self._find_class_index(label)
        batches = generators.stream_samples(num_samples, seed, region, index)
        return map(self.codec.decode_rows, batches)

    def _find_class_index(self, label: Label) -> int:
        self.model.require_generators().require_class_count()
        name = str(label)
        if name in self.classes:
            return self.classes.index(name)
        matches = [i for i, other in enumerate(self.classes) if other.casefold() == name.casefold()]
        if len(matches) != 1:
            raise ValueError(f"The label {label!r} is not a class: {', '.join(self.classes)}.")
        return matches[0]

    @overload
    def predict(self, x: ArrayLike, *, return_novelty: Literal[False] = False) -> np.ndarray: ...

    @overload
    def predict(
        self, x: ArrayLike, *, return_novelty: Literal[True]
    ) -> tuple[np.ndarray, np.ndarray]: ...

    def predict(
        self, x: ArrayLike, *, return_novelty: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Returns the class probabilities, `[n, K]`, averaged over the posterior.

        With `return_novelty` it returns `(probabilities, novelty)`. The novelty, `[n]`, is higher
        for examples that are less like the training data.
        """
        splits = [data.wrap_inputs(np.asarray(x), self.codec)]
        probabilities = self.classify_splits(splits).probabilities
        return (probabilities, self.score_novelty(splits)) if return_novelty else probabilities

    def classify(self, x: ArrayLike) -> Prediction:
        """Returns the class probabilities and the epistemic uncertainty.

        Images are converted to the model's size and channels.
        """
        return self.classify_splits([data.wrap_inputs(np.asarray(x), self.codec)])

    def classify_splits(self, splits: Sequence[data.Split]) -> Prediction:
        """Classifies splits that were loaded with this posterior's codec."""
        self.require_classifier()
        batches = (batch for split in splits for batch in split.iterate_batches())
        return self.model.classify_batches(batches)

    def score_novelty(self, splits: Sequence[data.Split]) -> np.ndarray:
        """Returns the novelty of each example in such splits."""
        self.require_classifier()
        batches = (batch for split in splits for batch in split.iterate_batches())
        return np.concatenate([self._compute_novelty(batch) for batch in batches])

    def require_classifier(self) -> None:
        if not self.model.is_classifier:
            raise ValueError("This model has no classes. Train one with semi_supervised.gin.")


def load(workdir: str | os.PathLike[str], precision: str = "auto") -> Posterior:
    """Opens a run's newest checkpoint. It needs no training data, and executes no stored code.

    If the networks have custom layers, import their module first.

    Args:
        workdir: The run directory.
        precision: With "auto", networks that were trained in bfloat16 use it if this machine has
            it. With "float32" they do not.
    """
    directory = RunDirectory(Path(workdir).expanduser())
    record = directory.require_checkpoint()
    model = directory.load_model(precision)
    codec, classes = data.codec_from_config(record.data["codec"]), record.data["classes"]
    return Posterior(model, codec, classes, directory.read_novelty_statistics(int(model.step)))
