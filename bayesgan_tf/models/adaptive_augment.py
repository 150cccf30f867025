"""Augmentation of all that the discriminators see, as strong as their overfitting requires."""

from typing import Any

import keras
import tensorflow as tf

from bayesgan_tf.models.augment import Augment
from bayesgan_tf.models.serialization import ArgumentsConfig, register

_TRANSFORMS = Augment(shift=0.15, zoom=0.2, colour=0.6, cutout=0.5, rotation=0.1)


@register
class AdaptiveAugment(ArgumentsConfig, keras.Layer):
    """Transforms real and generated images alike, with a probability that follows overfitting.

    Each transform is skipped for some images. The augmented distributions are then equal only if
    the originals are, so the generators do not learn the transforms (Karras et al., 2020).

    Args:
        transforms: The transforms at their full size.
        target_auc: The probability rises while the discriminators rank more than this fraction of
            the pairs of a real and a generated image correctly, and otherwise falls.
        ramp_steps: The number of steps in which it can change by 1, or the number of examples if
            that is more. Early in a run on a large set, a high AUC does not mean overfitting.
        max_probability: Its upper bound. Near 1, the generators may learn the transforms.
    """

    def __init__(
        self,
        transforms: Augment = _TRANSFORMS,
        target_auc: float = 0.8,
        ramp_steps: int = 1500,
        max_probability: float = 0.8,
    ) -> None:
        super().__init__(name="adaptive_augment", dtype="float32")
        if not (0 <= target_auc <= 1 and 0 <= max_probability <= 1 and ramp_steps >= 1):
            raise ValueError(
                f"target_auc ({target_auc}) and max_probability ({max_probability}) must be in "
                f"[0, 1], and ramp_steps ({ramp_steps}) must be at least 1."
            )
        self.transforms, self.target_auc = transforms, target_auc
        self.ramp_steps, self.max_probability = ramp_steps, max_probability
        self.probability = self.add_weight((), "zeros", trainable=False)
        self.built = True

    def transform_images(self, images: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        return self.transforms(images, seed, tf.convert_to_tensor(self.probability))

    def update_probability(self, auc: tf.Tensor, example_count: int) -> None:
        change = tf.sign(auc - self.target_auc) / max(self.ramp_steps, example_count)
        probability = tf.clip_by_value(self.probability + change, 0, self.max_probability)
        self.probability.assign(probability)

    def get_arguments(self) -> dict[str, Any]:
        names = "transforms", "target_auc", "ramp_steps", "max_probability"
        return {name: getattr(self, name) for name in names}
