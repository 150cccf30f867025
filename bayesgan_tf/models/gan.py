"""The Bayesian GAN: two posteriors, each sampled given the other (Eqs. 1-3)."""

import inspect
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from bayesgan_tf.models import inputs, replicas
from bayesgan_tf.models.adaptive_augment import AdaptiveAugment
from bayesgan_tf.models.augment import Augment
from bayesgan_tf.models.base import BayesianModel, Logs
from bayesgan_tf.models.calibration import TemperatureScaling
from bayesgan_tf.models.chains import WeightAverage
from bayesgan_tf.models.discriminators import DiscriminatorEnsemble, Prediction
from bayesgan_tf.models.ensembles import Ensemble, EnsembleDraw
from bayesgan_tf.models.fit_arguments import prepare_fit_arguments
from bayesgan_tf.models.generators import GeneratorEnsemble
from bayesgan_tf.models.likelihoods import Likelihood, NonSaturating, SemiSupervised
from bayesgan_tf.models.objective import Objective
from bayesgan_tf.models.serialization import ArgumentsConfig, register
from bayesgan_tf.models.validation import InputSpec


@register
class BayesianGAN(ArgumentsConfig, BayesianModel):
    """Samples generators and discriminators from their posteriors, under `fit`.

    With the `SemiSupervised` likelihood it is also a classifier: `predict` gives class
    probabilities averaged over the posterior, and `evaluate` gives the error in percent.
    Otherwise `predict` gives the probability that each example is real.

    Example:
        >>> from bayesgan_tf.models import mlp_discriminator, mlp_generator
        >>> gan = BayesianGAN(
        ...     GeneratorEnsemble(*mlp_generator([2], widths=[16]), num_members=3),
        ...     DiscriminatorEnsemble(*mlp_discriminator([2], widths=[16]), num_members=2),
        ... )
        >>> gan.compile()
        >>> history = gan.fit(np.random.default_rng(0).normal(size=(256, 2)), verbose=0)
        >>> gan.generate(5).shape
        (5, 2)

    Args:
        generators: The generators, or None for a classifier that has none.
        discriminators: The discriminators.
        likelihood: `NonSaturating`, `Wasserstein` or `SemiSupervised`.
        num_examples: The size of the data set, by which the mean log-likelihoods are multiplied.
            By default, the first call of `fit` counts its input.
        num_generated: The examples generated at each step, over all generators and replicas. Each
            generator produces at least one on each replica.
        num_draws: The number of draws from each discriminator region in a prediction.
        seed: With the step number, it determines all noise. Keras's seed determines the initial
            weights.
        past_prior: ProbGAN's prior (He et al., 2019): the generators are also evaluated against
            the average of each discriminator's own past weights.
        independent: Whether generator j is paired with discriminator j alone, on rows j, j + J,
            ... of a batch, as in J separate GANs. Each then generates `num_generated` examples.
        augment: Keeps the discriminators from memorizing a small set of images.
        mirror: Whether mirrored images count as real, so that the generators produce them too.
        calibrated: Whether the classifier has a temperature, which `calibrate` fits.
    """

    def __init__(
        self,
        generators: GeneratorEnsemble | None,
        discriminators: DiscriminatorEnsemble,
        likelihood: Likelihood = NonSaturating(),
        num_examples: int | None = None,
        num_generated: int = 120,
        num_draws: int = 4,
        seed: int = 0,
        past_prior: bool = False,
        independent: bool = False,
        augment: AdaptiveAugment | None = None,
        mirror: bool = False,
        calibrated: bool = False,
    ) -> None:
        super().__init__(num_examples, seed, name="bayesian_gan")
        self.generators, self.discriminators = generators, discriminators
        self.likelihood, self.num_generated, self.num_draws = likelihood, num_generated, num_draws
        self.past_prior, self.independent = past_prior, independent
        self.augment, self.mirror = None if generators is None else augment, mirror
        self.calibrated = calibrated and self.is_classifier
        self.temperature_scaling = TemperatureScaling() if self.calibrated else None
        self._check_arguments()
        self.past_average = WeightAverage(discriminators.members) if past_prior else None
        class_count = discriminators.output_shape[0] - 1 if self.is_classifier else None
        self._data_spec = InputSpec(discriminators.input_shape, class_count)
        self.create_loss_metrics()
        self._error = keras.metrics.Mean(name="error")
        signature = [tf.TensorSpec([None, *discriminators.input_shape])]
        self._classify_functions = [
            tf.function(classify, signature, autograph=False)
            for classify in (discriminators.classify_with_current_state, self.classify)
        ]
        self.built = True

    @property
    def is_classifier(self) -> bool:
        return isinstance(self.likelihood, SemiSupervised)

    def get_ensembles(self) -> dict[str, Ensemble]:
        ensembles = {"generator": self.generators, "discriminator": self.discriminators}
        return {name: ensemble for name, ensemble in ensembles.items() if ensemble is not None}

    def get_state_variables(self) -> dict[str, keras.Variable]:
        variables = super().get_state_variables()
        if self.past_average is not None:
            variables["discriminator/past_average"] = self.past_average.position
        if self.augment is not None:
            variables["discriminator/augment_probability"] = self.augment.probability
        if self.temperature_scaling is not None:
            variables["discriminator/probability_exponent"] = self.temperature_scaling.exponent
        return variables

    def generate(
        self, num_samples: int, seed: int = 0, region: int | None = None, label: int | None = None
    ) -> np.ndarray:
        """Samples from the generators' posterior mixture, or from one region or class of it."""
        return self.require_generators().generate(num_samples, seed, region, label)

    def require_generators(self) -> GeneratorEnsemble:
        if self.generators is None:
            raise ValueError("This model is a classifier with no generators.")
        return self.generators

    def classify(self, examples: tf.Tensor) -> Prediction:
        """Returns probabilities and epistemic uncertainty, from the same draws at every call."""
        seed = tf.constant([self.seed, -1], tf.int64)
        examples = inputs.to_network_units(examples)
        prediction = self.discriminators.classify(examples, self.num_draws, seed)
        if self.temperature_scaling is None:
            return prediction
        return prediction._replace(probabilities=self.temperature_scaling(prediction.probabilities))

    def calibrate(self, batches: Iterable[np.ndarray], labels: np.ndarray) -> None:
        """Fits the probabilities' temperature to examples that training has not seen."""
        if self.temperature_scaling is None:
            raise ValueError("calibrate needs calibrated=True and the SemiSupervised likelihood.")
        self.temperature_scaling.exponent.assign(1.0)
        self.temperature_scaling.fit_exponent(self.classify_batches(batches).probabilities, labels)

    def classify_batches(self, batches: Iterable[np.ndarray], averaged: bool = True) -> Prediction:
        """`classify` for many batches, as arrays. If not `averaged`, one network predicts."""
        predictions = [self._classify_functions[averaged](batch) for batch in batches]
        return Prediction(*map(np.concatenate, zip(*predictions, strict=True)))

    def call(self, examples: tf.Tensor) -> tf.Tensor:
        return self.classify(examples).probabilities

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """Keras's `fit`, on arrays or a `tf.data.Dataset`. The label -1 marks an unlabeled row.

        `sample_weight` weights a row in every term, and `class_weight` only in the class term.
        """
        arguments = inspect.signature(super().fit).bind(*args, **kwargs).arguments
        arguments, row_count = prepare_fit_arguments(arguments, self._data_spec)
        if not (self.num_examples or row_count):
            raise ValueError(
                "The likelihood is scaled by the size of the data set, which is unknown for this "
                "dataset. Pass num_examples to BayesianGAN."
            )
        self.num_examples = self.num_examples or row_count
        if not self.compiled:
            self.compile()
        return super().fit(**arguments)

    def evaluate(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Keras's `evaluate`, which returns the error in percent over the labeled rows."""
        if not self.is_classifier:
            raise ValueError("evaluate needs the SemiSupervised likelihood, and labels.")
        self._data_spec.survey_input(x if isinstance(x, tf.data.Dataset) else (x, y))
        return super().evaluate(x, y, *args, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Keras's `predict`, which returns the probabilities of `classify`."""
        if isinstance(x, np.ndarray | tf.Tensor):
            self._data_spec.check_examples(x)
        return super().predict(x, *args, **kwargs)

    def read_batch(self, data: Any) -> inputs.Batch:
        return inputs.read_batch(data)

    def run_forward_pass(
        self, draws: list[EnsembleDraw], batch: inputs.Batch, seed: tf.Tensor
    ) -> list[Objective]:
        """Returns one objective for all members, or with `independent` one for each pair."""
        member_count = len(draws[0].members)
        count = max(self.num_generated // replicas.get_replica_count(), member_count)
        shared = self.likelihood, self.generators, self.discriminators
        if self.mirror:
            batch = batch._replace(real=Augment(flip=True)(batch.real, tf.random.fold_in(seed, -1)))
        if not self.independent:
            past = None if self.past_average is None else self.past_average.create_instances()
            return [Objective(*shared, draws, batch, count, seed, past, self.augment)]
        return [
            Objective(
                *shared,
                [EnsembleDraw(draw.members.select_instance(index)) for draw in draws],
                batch.slice_rows(slice(index, None, member_count)),
                count,
                tf.random.fold_in(seed, index),
                augment=self.augment,
            )
            for index in range(member_count)
        ]

    def compute_log_likelihoods(
        self, draws: list[EnsembleDraw], batch: list[Objective], seed: tf.Tensor
    ) -> list[tf.Tensor]:
        return _concatenate_members(objective.compute_log_likelihoods() for objective in batch)

    def compute_penalties(
        self, draws: list[EnsembleDraw], batch: list[Objective], seed: tf.Tensor
    ) -> list[tf.Tensor]:
        return _concatenate_members(objective.compute_penalties() for objective in batch)

    def compute_statistics(self, batch: list[Objective]) -> Logs:
        if self.augment is None:
            return {}
        return {"auc": tf.reduce_mean([objective.compute_auc() for objective in batch])}

    def train_step(self, data: Any) -> Logs:
        statistics = super().train_step(data)
        if self.augment is not None:
            assert self.num_examples is not None
            self.augment.update_probability(statistics["auc"], self.num_examples)
        if self.past_average is not None:
            self.past_average.update_average()
        return statistics

    def test_step(self, data: Any) -> Logs:
        _, examples, labels, _, weights = inputs.read_batch(data)
        if labels is None:
            raise ValueError("evaluate needs labels.")
        is_wrong = tf.argmax(self(examples), axis=-1, output_type=tf.int32) != labels
        weights = inputs.apply_weights(tf.cast(labels >= 0, tf.float32), weights)
        self._error.update_state(100 * tf.cast(is_wrong, tf.float32), sample_weight=weights)
        return {"error": self._error.result()}

    def get_arguments(self) -> dict[str, Any]:
        _, *names = inspect.signature(BayesianGAN.__init__).parameters
        return {name: getattr(self, name) for name in names}

    def _check_arguments(self) -> None:
        generators, outputs = self.generators, self.discriminators.output_shape
        if len(outputs) != 1 or (outputs[0] < 3 if self.is_classifier else outputs[0] != 1):
            raise ValueError(
                "A discriminator must return K + 1 logits for the SemiSupervised likelihood, and "
                f"1 for the others, but it returns shape {outputs}."
            )
        ensembles = self.get_ensembles().values()
        sizes = {ensemble.num_members for ensemble in ensembles}
        has_trunk = any(ensemble.trunk is not None for ensemble in ensembles)
        if self.independent and (len(sizes) > 1 or has_trunk or self.past_prior):
            raise ValueError(
                "Independent GANs need as many generators as discriminators, no shared trunk and "
                "no past_prior."
            )
        if generators is None:
            if not self.is_classifier:
                raise ValueError("A model with no generators needs the SemiSupervised likelihood.")
        elif generators.output_shape != self.discriminators.input_shape:
            raise ValueError(
                f"The generators produce examples of shape {generators.output_shape}, but the "
                f"discriminators take {self.discriminators.input_shape}."
            )
        elif generators.class_weights and len(generators.class_weights) + 1 != outputs[0]:
            raise ValueError(
                f"Generators with {len(generators.class_weights)} class_weights need the "
                f"SemiSupervised likelihood with as many classes, not {outputs[0]} logits."
            )
        elif self.num_generated < generators.num_members:
            raise ValueError(
                f"num_generated is {self.num_generated}: too few to give each of "
                f"{generators.num_members} generators an example."
            )


def _concatenate_members(terms: Iterable[list[tf.Tensor]]) -> list[tf.Tensor]:
    """Joins several objectives' terms into one tensor `[members]` for each ensemble."""
    return [tf.concat(list(parts), axis=0) for parts in zip(*terms, strict=True)]
