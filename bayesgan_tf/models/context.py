"""The tensors of one training step, which the likelihoods and the penalties share."""

import dataclasses
import functools
from collections.abc import Callable

import tensorflow as tf

from bayesgan_tf.models.discriminators import DiscriminatorOutput
from bayesgan_tf.models.inputs import Batch, apply_weights


@dataclasses.dataclass
class StepContext:
    """One step's examples, and the discriminators' outputs for them, each computed once.

    Attributes:
        run_discriminators: Takes examples and `update_buffers`, which is true only for real,
            undistorted examples: predictions use the running statistics of those alone.
        batch: The real examples.
        generated: Generated examples, or None if the model has no generators.
        generated_weights: Each generated example's weight in the generators' mixture, with sum 1.
        seed: The step's seed.
        generated_labels: The class that each generated example should have, or None.
        run_mean_discriminators: Runs the regions' mean networks, as for a prediction.
        labeled_output: The result of `Likelihood.run_labeled_examples`.
    """

    run_discriminators: Callable[..., DiscriminatorOutput]
    batch: Batch
    generated: tf.Tensor | None
    generated_weights: tf.Tensor | None
    seed: tf.Tensor
    generated_labels: tf.Tensor | None = None
    run_mean_discriminators: Callable[[tf.Tensor], DiscriminatorOutput] | None = None
    labeled_output: DiscriminatorOutput | None = None

    @functools.cached_property
    def real_output(self) -> DiscriminatorOutput:
        return self.run_discriminators(self.batch.real, update_buffers=True)

    @functools.cached_property
    def generated_output(self) -> DiscriminatorOutput:
        return self.run_discriminators(self.generated, update_buffers=False)

    def average_real(self, values: tf.Tensor) -> tf.Tensor:
        """Averages `[..., n]` under the real examples' weights."""
        return tf.reduce_mean(apply_weights(values, self.batch.real_weights), axis=-1)

    def average_generated(self, values: tf.Tensor) -> tf.Tensor:
        """Averages `[..., n]` under the generators' mixture."""
        return tf.reduce_sum(self.generated_weights * values, axis=-1)

    def compute_logit_gaps(self) -> tf.Tensor:
        """Returns each real example's logit minus each generated one's, `[members, m, n]`."""
        real = self.real_output.compute_real_logits()
        return real[:, None, :] - self.generated_output.compute_real_logits()[..., None]


class ReplayContext(StepContext):
    """The step `original`, in which `run_members` replaces the members and reuses the trunk."""

    def __init__(
        self, original: StepContext, run_members: Callable[..., DiscriminatorOutput]
    ) -> None:
        super().__init__(
            run_members, original.batch, original.generated, original.generated_weights,
            original.seed, original.generated_labels,
        )  # fmt: skip
        self.original = original

    @functools.cached_property
    def real_output(self) -> DiscriminatorOutput:
        return self.run_discriminators(self.original.real_output.member_inputs)

    @functools.cached_property
    def generated_output(self) -> DiscriminatorOutput:
        return self.run_discriminators(self.original.generated_output.member_inputs)
