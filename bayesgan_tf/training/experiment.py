"""A run's settings, and the model and the batches that follow from them."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from bayesgan_tf import data, models
from bayesgan_tf.checks import require_positive_integers
from bayesgan_tf.models.networks.assembly import Networks
from bayesgan_tf.models.replicas import get_replica_count
from bayesgan_tf.scoring.classification import score_classifier
from bayesgan_tf.scoring.copies import CopyScorer
from bayesgan_tf.scoring.scores import Scores
from bayesgan_tf.scoring.vectors import score_vector_generator


@dataclasses.dataclass(frozen=True)
class Plan:
    """When a run reports, saves and stops. None of it changes the model or its schedules.

    Attributes:
        steps: The step at which to stop, unless `--steps` gives another.
        log_every: Steps between rows of metrics.
        evaluate_every: Steps between test scores, and between sample grids.
        checkpoint_minutes: Minutes between checkpoints. One is also saved at the end.
        steps_per_call: The maximum steps in one graph call. By default, 25 on accelerators.
        jit_compile: Whether XLA compiles the step, or "auto" for accelerators only.
    """

    steps: int = 5000
    log_every: int = 50
    evaluate_every: int = 500
    checkpoint_minutes: float = 2.0
    steps_per_call: int | None = None
    jit_compile: bool | str = "auto"

    def __post_init__(self) -> None:
        require_positive_integers(self, "steps", "log_every", "evaluate_every", "steps_per_call")


class ModelClasses(NamedTuple):
    """The constructors of a model's parts, which a config replaces with ones that bind settings."""

    generators: Callable[..., models.GeneratorEnsemble] = models.GeneratorEnsemble
    discriminators: Callable[..., models.DiscriminatorEnsemble] = models.DiscriminatorEnsemble
    gan: Callable[..., models.BayesianGAN] = models.BayesianGAN


@dataclasses.dataclass
class Experiment:
    """Everything that determines a run's weights.

    Attributes:
        dataset: The data.
        classes: The constructors of the ensembles and the GAN.
        generator: A function of the examples' shape that returns a Keras network, or a
            `(member, trunk)` pair. None trains a classifier with no generators.
        discriminator: The same, as a function of the shape and the number of logits.
        likelihood: The terms of Eqs. 1 and 2.
        batch_size: The number of real examples in a step, and of labeled examples.
        num_labels: The maximum number of labels that a classifier uses, or None for all.
        balance_labels: Whether those labels are divided equally among the classes, as benchmarks
            do. By default they are in the data's proportions, and so are the probabilities.
        seed: Determines the initial weights, the choice of labels, the batches and the noise.
        subset_share: If given, each generator and discriminator form a separate GAN, which
            trains on a random subset, of this fraction of the data, in batches of `batch_size`.
        conditional: Whether a classifier's generators take a class.
        calibration_share: The fraction of a classifier's labeled examples that is held out of
            training, to fit its probabilities' temperature. See `split_calibration_rows`.
    """

    dataset: data.Dataset
    classes: ModelClasses
    generator: Callable[..., Networks | keras.Model] | None
    discriminator: Callable[..., Networks | keras.Model]
    likelihood: models.Likelihood
    batch_size: int = 64
    num_labels: int | None = None
    balance_labels: bool = False
    seed: int = 0
    subset_share: float | None = None
    conditional: bool = False
    calibration_share: float = 0.0

    def __post_init__(self) -> None:
        require_positive_integers(self, "batch_size", "num_labels")
        if self.subset_share is not None and not 0 < self.subset_share <= 1:
            raise ValueError(f"Experiment.subset_share must be in (0, 1], not {self.subset_share}.")
        if not 0 <= self.calibration_share < 1:
            raise ValueError(
                f"Experiment.calibration_share must be in [0, 1), not {self.calibration_share}."
            )
        if self.batch_size % get_replica_count():
            raise ValueError(
                f"Experiment.batch_size is {self.batch_size}, which is not divisible by the "
                f"{get_replica_count()} devices."
            )
        self.labeled_rows, self.calibration_rows = self._choose_labeled_rows()
        self.model = self._build_model()
        self._latest_scores: dict[tuple[int, int | None], Scores] = {}
        self._copy_scorer = CopyScorer(self.dataset)

    def create_batches(self) -> tf.data.Dataset:
        """Returns the training batches, starting at the model's current step."""
        train, step, subsets = self.dataset.train, int(self.model.step), None
        if self.subset_share is not None:
            count = self.model.discriminators.num_members
            subsets = data.choose_subsets(
                len(train), count, self.subset_share, self.seed, self.labeled_rows
            )
        return data.create_training_batches(
            train,
            self.batch_size,
            self.seed,
            step,
            self.labeled_rows,
            subsets,
            self.calibration_rows,
        )

    def calibrate_model(self) -> None:
        if len(self.calibration_rows):
            split = self.dataset.train.select_rows(self.calibration_rows)
            self.model.calibrate(split.iterate_batches(), split.labels)

    def compute_scores(self, num_samples: int | None = None) -> Scores:
        """Returns the scores that need no Inception network, computed once for each step."""
        if (key := (int(self.model.step), num_samples)) not in self._latest_scores:
            scores = score_classifier(self.model, self.dataset, self._label_count)
            scores |= score_vector_generator(self.model, self.dataset, self.seed, num_samples)
            scores |= self._copy_scorer.score_model(self.model, self.seed)
            self._latest_scores = {key: scores}
        return self._latest_scores[key]

    def describe_data(self) -> dict[str, Any]:
        """Returns the content of data.json."""
        test = self.dataset.test
        return {
            "codec": self.dataset.codec.get_config(),
            "num_examples": len(self.dataset.train),
            "num_labels": self._label_count,
            "classes": list(self.dataset.classes),
            "fingerprint": self.dataset.train.fingerprint,
            "test_fingerprint": None if test is None else test.fingerprint,
        }

    @property
    def _label_count(self) -> int:
        return (
            0 if self.labeled_rows is None else len(self.labeled_rows) + len(self.calibration_rows)
        )

    def _choose_labeled_rows(self) -> tuple[np.ndarray | None, np.ndarray]:
        """Returns the rows whose labels train a classifier, and the rows that calibrate it."""
        if not isinstance(self.likelihood, models.SemiSupervised):
            return None, np.arange(0)
        if (class_count := len(self.dataset.classes)) < 2:
            raise ValueError(
                f"A classifier needs 2 or more classes, but the data has {class_count}. "
                "Put labeled images in class directories, or add y to the .npz."
            )
        labels = self.dataset.train.labels
        rows = data.choose_labeled(labels, self.num_labels, self.seed, self.balance_labels)
        return data.split_calibration_rows(labels, rows, self.calibration_share, self.seed)

    def _build_model(self) -> models.BayesianGAN:
        keras.utils.set_random_seed(self.seed)
        shape = self.dataset.shape
        num_logits = 1 if self.labeled_rows is None else len(self.dataset.classes) + 1
        networks = _to_member_and_trunk(self.discriminator(shape, num_logits))
        discriminators = self.classes.discriminators(*networks)
        generators = None
        if self.generator is not None:
            networks = _to_member_and_trunk(self.generator(shape))
            options = {}
            if self.conditional and self.labeled_rows is not None:
                labels = self.dataset.train.labels[self.labeled_rows]
                options["class_weights"] = np.bincount(labels, minlength=num_logits - 1)
            generators = self.classes.generators(*networks, **options)
        return self.classes.gan(
            generators,
            discriminators,
            self.likelihood,
            len(self.dataset.train),
            seed=self.seed,
            independent=self.subset_share is not None,
            calibrated=len(self.calibration_rows) > 0,
        )


def _to_member_and_trunk(
    networks: Networks | keras.Model,
) -> tuple[keras.Model, keras.Model | None]:
    return networks if isinstance(networks, tuple) else (networks, None)
