"""The likelihood terms, L, of Eqs. 1 and 2, as means over a minibatch (Eq. 3)."""

import abc
import dataclasses

import tensorflow as tf

from bayesgan_tf.models import penalties
from bayesgan_tf.models.augment import Augment
from bayesgan_tf.models.context import StepContext
from bayesgan_tf.models.discriminators import DiscriminatorOutput
from bayesgan_tf.models.inputs import apply_weights
from bayesgan_tf.models.serialization import ArgumentsConfig, register


class Likelihood(ArgumentsConfig, abc.ABC):
    """The log-likelihoods of the generators and the discriminators, and the penalties on each."""

    def run_labeled_examples(self, context: StepContext) -> DiscriminatorOutput | None:
        """The step's first discriminator pass, if the likelihood uses labels."""
        return None

    @abc.abstractmethod
    def compute_generator_terms(self, context: StepContext) -> tf.Tensor:
        """Eq. 1: each generated example's log-likelihood, `[discriminators, n]`."""

    @abc.abstractmethod
    def compute_discriminator_terms(self, context: StepContext) -> tf.Tensor:
        """Eq. 2: each discriminator's mean log-likelihood, `[discriminators]`."""

    def compute_generator_penalties(self, context: StepContext) -> list[tf.Tensor]:
        """Returns weighted penalties that all generators share, each `[discriminators]`."""
        return []

    def compute_discriminator_penalties(self, context: StepContext) -> list[tf.Tensor]:
        """Returns weighted penalties, each `[discriminators]`."""
        return []


@register
@dataclasses.dataclass(frozen=True)
class NonSaturating(Likelihood):
    """L = log: the discriminator is a Bernoulli model of whether an example is real.

    Attributes:
        penalty: The weight of half the R1 penalty, which keeps the discriminators from saturating.
    """

    penalty: float = 0.0

    def __post_init__(self) -> None:
        if self.penalty < 0:
            name = type(self).__name__
            raise ValueError(f"{name}.penalty must not be negative, but is {self.penalty}.")

    def compute_generator_terms(self, context: StepContext) -> tf.Tensor:
        return tf.math.log_sigmoid(context.generated_output.compute_real_logits())

    def compute_discriminator_terms(self, context: StepContext) -> tf.Tensor:
        real = tf.math.log_sigmoid(context.real_output.compute_real_logits())
        generated = tf.math.log_sigmoid(-context.generated_output.compute_real_logits())
        return context.average_real(real) + context.average_generated(generated)

    def compute_discriminator_penalties(self, context: StepContext) -> list[tf.Tensor]:
        return [self.penalty / 2 * penalties.compute_r1_penalty(context)] if self.penalty else []


@register
@dataclasses.dataclass(frozen=True)
class Relativistic(NonSaturating):
    """The discriminator models which of two examples is the real one (Jolicoeur-Martineau, 2019).

    Attributes:
        penalty: The weight of half the mean of the R1 and R2 penalties (Huang et al., 2024).
    """

    def compute_generator_terms(self, context: StepContext) -> tf.Tensor:
        return context.average_real(tf.math.log_sigmoid(-context.compute_logit_gaps()))

    def compute_discriminator_terms(self, context: StepContext) -> tf.Tensor:
        pairs = tf.math.log_sigmoid(context.compute_logit_gaps())
        return context.average_generated(context.average_real(pairs))

    def compute_discriminator_penalties(self, context: StepContext) -> list[tf.Tensor]:
        return [self.penalty / 2 * penalties.compute_r1_r2_penalty(context)] if self.penalty else []


@register
@dataclasses.dataclass(frozen=True)
class Wasserstein(Likelihood):
    """L = identity, with the critics constrained to a Lipschitz constant of 1.

    Attributes:
        penalty: The weight of the gradient penalty. Without one the posterior is improper.
        drift: The weight of the squared score of real data, which fixes the critics' offset.
    """

    penalty: float = 10.0
    drift: float = 1e-3

    def __post_init__(self) -> None:
        if self.penalty <= 0:
            raise ValueError("Wasserstein.penalty must be positive, or the posterior is improper.")

    def compute_generator_terms(self, context: StepContext) -> tf.Tensor:
        return context.generated_output.compute_real_logits()

    def compute_discriminator_terms(self, context: StepContext) -> tf.Tensor:
        real = context.average_real(context.real_output.compute_real_logits())
        return real - context.average_generated(context.generated_output.compute_real_logits())

    def compute_discriminator_penalties(self, context: StepContext) -> list[tf.Tensor]:
        return [
            self.drift * penalties.compute_drift_penalty(context),
            self.penalty * penalties.compute_lipschitz_penalty(context),
        ]


@register
@dataclasses.dataclass(frozen=True)
class SemiSupervised(Likelihood):
    """The discriminators model K real classes and one generated class (Salimans et al., 2016).

    In a model with no generators, only the class terms remain.

    Attributes:
        adversarial: The likelihood for the odds of the K real classes against the generated one.
        adversarial_weight: Its weight for the discriminators. The labels' weight is 1.
        feature_matching: The weight, for the generators, of the squared distance between the
            mean features of real and of generated data.
        augment: Applied to the labeled examples.
        consistency: The weight of confident predictions on unlabeled examples, used as labels
            for distorted copies of them.
        confidence: The probability above which a prediction is confident. With None it is the
            batch's mean confidence, which rises as the classifier learns.
        distort: Creates those copies.
        soft_labels: Whether those labels are the predicted probabilities, or the likeliest class.
            The latter learns faster from few labels, but understates a rare class's probability.
        averaged_labels: Whether the regions' mean networks predict them, or the chains' own.
        conditional_weight: For conditional generators, the weight of the log probability that
            each sample has its requested class.
    """

    adversarial: Likelihood = NonSaturating()
    adversarial_weight: float = 1.0
    feature_matching: float = 0.0
    augment: Augment = Augment()
    consistency: float = 0.0
    confidence: float | None = 0.95
    distort: Augment = Augment(noise=0.3)
    soft_labels: bool = False
    averaged_labels: bool = False
    conditional_weight: float = 1.0

    def run_labeled_examples(self, context: StepContext) -> DiscriminatorOutput:
        if context.batch.labels is None:
            raise ValueError("The SemiSupervised likelihood needs labels: fit(x, y), -1 for none.")
        augmented = self.augment(context.batch.labeled, tf.random.fold_in(context.seed, 1))
        return context.run_discriminators(augmented, update_buffers=True)

    def compute_generator_terms(self, context: StepContext) -> tf.Tensor:
        terms = self.adversarial.compute_generator_terms(context)
        if (labels := context.generated_labels) is None:
            return terms
        return terms + self.conditional_weight * context.generated_output.compute_label_log_probs(
            labels
        )

    def compute_discriminator_terms(self, context: StepContext) -> tf.Tensor:
        labels, output = context.batch.labels, context.labeled_output
        assert labels is not None and output is not None
        mask = tf.cast(labels >= 0, tf.float32)
        weights = apply_weights(mask, context.batch.label_weights)
        sums = tf.reduce_sum(weights * output.compute_label_log_probs(labels), axis=-1)
        total = tf.math.divide_no_nan(sums, tf.reduce_sum(mask))
        if context.generated is None:
            return total
        adversarial = self.adversarial.compute_discriminator_terms(context)
        return total + self.adversarial_weight * adversarial

    def compute_generator_penalties(self, context: StepContext) -> list[tf.Tensor]:
        terms = self.adversarial.compute_generator_penalties(context)
        if self.feature_matching:
            distances = penalties.compute_feature_matching_penalty(context)
            terms.append(self.feature_matching * distances)
        return terms

    def compute_discriminator_penalties(self, context: StepContext) -> list[tf.Tensor]:
        terms = []
        if self.consistency:
            entropy = penalties.compute_consistency_penalty(
                context, self.distort, self.confidence, self.soft_labels, self.averaged_labels
            )
            terms.append(self.consistency * entropy)
        if context.generated is not None:
            adversarial = self.adversarial.compute_discriminator_penalties(context)
            terms += [self.adversarial_weight * penalty for penalty in adversarial]
        return terms
