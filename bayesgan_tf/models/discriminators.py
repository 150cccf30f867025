"""The posterior over discriminators, and its predictions."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from bayesgan_tf.models.ensembles import Ensemble, EnsembleDraw
from bayesgan_tf.models.sampler import Sampler
from bayesgan_tf.models.serialization import register


class DiscriminatorOutput(NamedTuple):
    """The discriminators' outputs for n examples.

    Attributes:
        logits: `[members, n, outputs]`.
        features: Each member's, `[n, ...]`.
        member_inputs: The trunk's output, or the examples if there is no trunk.
    """

    logits: tf.Tensor
    features: list[tf.Tensor]
    member_inputs: Any = None

    def compute_real_logits(self) -> tf.Tensor:
        """Returns the log odds that each example is real, `[members, n]`."""
        if self.logits.shape[-1] == 1:
            return self.logits[..., 0]
        return tf.reduce_logsumexp(self.logits[..., :-1], axis=-1) - self.logits[..., -1]

    def compute_label_log_probs(self, labels: tf.Tensor) -> tf.Tensor:
        """Returns log p(label | example, real), `[members, n]`, and 0 where the label is -1."""
        log_probs = tf.nn.log_softmax(self.logits[..., :-1])
        return tf.reduce_sum(tf.one_hot(labels, log_probs.shape[-1]) * log_probs, axis=-1)


class Prediction(NamedTuple):
    """The posterior predictions for n examples.

    Attributes:
        probabilities: Of each class, `[n, K]`; or from one logit, of being real, `[n, 1]`.
        uncertainty: The epistemic uncertainty, `[n]`: the mutual information between the class and
            the weights, in nats. It is 0 where all draws give the same probabilities.
    """

    probabilities: Any
    uncertainty: Any


@register
class DiscriminatorEnsemble(Ensemble):
    """The posterior over discriminators (Eq. 2). Data passes through the trunk, then each member.

    A member returns one logit, or K + 1 for K classes with the generated class last. It may return
    `[logits, features]`, for feature matching. Calling the ensemble gives each region's mean
    discriminator's logits, `[n, num_members, outputs]`. See `Ensemble` for the arguments.
    """

    trunk_is_first = True

    def __init__(
        self,
        member: keras.Model,
        trunk: keras.Model | None = None,
        *,
        num_members: int = 4,
        sampler: Sampler = Sampler(),
        sharpness: float = 4.0,
        spread: float = 1.0,
        input_shape: Any = None,
    ) -> None:
        super().__init__(
            member, trunk, num_members=num_members, sampler=sampler, sharpness=sharpness,
            spread=spread, input_shape=input_shape, name="discriminators",
        )  # fmt: skip

    def run_networks(
        self,
        draw: EnsembleDraw,
        examples: Any,
        training: bool = False,
        update_buffers: bool = False,
    ) -> DiscriminatorOutput:
        """Runs every member on all `examples`, a tensor or a nested structure."""
        if draw.trunk is not None:
            examples = draw.trunk(0, examples, training, update_buffers)
        outputs = [
            tf.nest.flatten(draw.members(index, examples, training, update_buffers))
            for index in range(len(draw.members))
        ]
        logits = tf.cast(tf.stack([output[0] for output in outputs]), tf.float32)
        return DiscriminatorOutput(logits, [output[-1] for output in outputs], examples)

    def call(self, examples: Any) -> tf.Tensor:
        logits = self.run_networks(self.get_mean_networks(), examples).logits
        return tf.transpose(logits, [1, 0, 2])

    def classify(self, examples: Any, num_draws: int, seed: tf.Tensor) -> Prediction:
        """Averages predictions over `num_draws` draws from each region."""

        def predict_with_draw(draw_seed: tf.Tensor) -> tf.Tensor:
            return self._compute_probabilities(self.draw_networks(draw_seed, self.spread), examples)

        def average_draws(values: tf.Tensor) -> tf.Tensor:
            return tf.tensordot(self.region_weights, tf.reduce_mean(values, axis=0), 1)

        seeds = tf.random.split(seed, num_draws if self.spread else 1)
        draws = tf.map_fn(
            predict_with_draw, seeds, parallel_iterations=1, fn_output_signature=tf.float32
        )
        mean = average_draws(draws)
        information = _compute_entropy(mean) - average_draws(_compute_entropy(draws))
        return Prediction(mean, tf.nn.relu(information))

    def classify_with_current_state(self, examples: Any) -> Prediction:
        """Predicts with one network, the resident of the chain's current region."""
        probabilities = self._compute_probabilities(self.get_residents(), examples)
        selected = probabilities[self.members.read_result("region")]
        return Prediction(selected, tf.zeros_like(selected[:, 0]))

    def _compute_probabilities(self, draw: EnsembleDraw, examples: Any) -> tf.Tensor:
        logits = self.run_networks(draw, examples).logits
        return tf.sigmoid(logits) if self.output_shape == (1,) else tf.nn.softmax(logits[..., :-1])


def _compute_entropy(probabilities: tf.Tensor) -> tf.Tensor:
    if probabilities.shape[-1] == 1:
        probabilities = tf.concat([probabilities, 1 - probabilities], axis=-1)
    return -tf.reduce_sum(tf.math.xlogy(probabilities, tf.maximum(probabilities, 1e-30)), axis=-1)
