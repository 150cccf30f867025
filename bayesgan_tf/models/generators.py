"""The posterior over generators."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from bayesgan_tf.models.ensembles import Ensemble, EnsembleDraw
from bayesgan_tf.models.sampler import Sampler
from bayesgan_tf.models.serialization import register

GENERATION_BATCH_SIZE = 256
_MIN_CODE_DISTANCE = 8.0  # In standard deviations, so that two classes' latents do not overlap.


@register
class GeneratorEnsemble(Ensemble):
    """The posterior over generators (Eq. 1). Latents pass through a member, then the trunk.

    Calling it on latents `[n, latent_size]` gives each region's mean generator's output for each
    of them, `[n, num_members, ...]`. See `Ensemble` for the other arguments.

    Args:
        class_weights: The relative frequency of each class, which makes the generators conditional.
            A fixed code of the class is then added to each latent vector.
    """

    trunk_is_first = False

    def __init__(
        self,
        member: keras.Model,
        trunk: keras.Model | None = None,
        *,
        num_members: int = 10,
        sampler: Sampler = Sampler(),
        sharpness: float = 32.0,
        spread: float = 0.0,
        input_shape: Any = None,
        class_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(
            member, trunk, num_members=num_members, sampler=sampler, sharpness=sharpness,
            spread=spread, input_shape=input_shape, name="generators",
        )  # fmt: skip
        self.class_weights = None if class_weights is None else tuple(map(float, class_weights))
        if self.class_weights is not None:
            self._class_codes = _create_class_codes(self.class_weights, self.input_shape)
        self._generate_batch = tf.function(self.generate_batch, autograph=False)

    def run_networks(
        self,
        draw: EnsembleDraw,
        latents: Any,
        training: bool = False,
        member_indices: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Routes each row of `latents`, a tensor or a nested structure, to one member.

        `member_indices` gives each row's member. By default the assignment is round-robin.
        """
        count, first = len(draw.members), tf.nest.flatten(latents)[0]

        def partition_rows(values: tf.Tensor) -> list[tf.Tensor]:
            if member_indices is None:
                return [values[index::count] for index in range(count)]
            return tf.dynamic_partition(values, member_indices, count)

        def merge_rows(*outputs: tf.Tensor) -> tf.Tensor:
            merged = tf.dynamic_stitch(row_indices, outputs)
            merged.set_shape([first.shape[0], *outputs[0].shape[1:]])
            return merged

        row_indices = partition_rows(tf.range(tf.shape(first)[0]))
        partitions = zip(*map(partition_rows, tf.nest.flatten(latents)), strict=True)
        outputs = [
            draw.members(index, tf.nest.pack_sequence_as(latents, leaves), training, training)
            for index, leaves in enumerate(partitions)
        ]
        examples = tf.nest.map_structure(merge_rows, *outputs)
        if draw.trunk is not None:
            examples = draw.trunk(0, examples, training, training)
        return tf.cast(examples, tf.float32)

    def draw_labels(self, shape: Sequence[int], seed: tf.Tensor) -> tf.Tensor:
        logits = tf.math.log([self.class_weights])
        labels = tf.random.stateless_categorical(logits, math.prod(shape), seed, tf.int32)
        return tf.reshape(labels, shape)

    def encode_labels(self, latents: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return latents + tf.gather(self._class_codes, labels)

    def call(self, latents: Any, labels: tf.Tensor | None = None) -> tf.Tensor:
        """For conditional generators, `labels` cycles through the classes by default."""
        if self.class_weights is not None:
            cycle = tf.range(tf.shape(latents)[0]) % len(self.class_weights)
            latents = self.encode_labels(latents, cycle if labels is None else labels)
        repeated = tf.nest.map_structure(lambda x: tf.repeat(x, self.num_members, axis=0), latents)
        examples = self.run_networks(self.get_mean_networks(), repeated)
        return tf.reshape(examples, [-1, self.num_members, *self.output_shape])

    def generate(
        self, num_samples: int, seed: int = 0, region: int | None = None, label: int | None = None
    ) -> np.ndarray:
        """Samples from the posterior mixture, or one region or class, in the networks' units."""
        return np.concatenate(list(self.stream_samples(num_samples, seed, region, label)))

    def stream_samples(
        self, num_samples: int, seed: int, region: int | None, label: int | None = None
    ) -> Iterator[np.ndarray]:
        """Yields those samples in batches. A smaller `num_samples` gives a prefix of a larger."""
        if num_samples < 1:
            raise ValueError(f"num_samples must be at least 1, not {num_samples}.")
        if region is not None and not 0 <= region < self.num_members:
            raise ValueError(f"region must be from 0 to {self.num_members - 1}, not {region}.")
        if label is not None and label not in range(class_count := self.require_class_count()):
            raise ValueError(f"label must be from 0 to {class_count - 1}, not {label!r}.")
        label_tensor = None if label is None else tf.constant(label, tf.int32)
        weights = self.region_weights if region is None else tf.one_hot(region, self.num_members)

        def generate_batch(index: int) -> np.ndarray:
            batch_seed = tf.constant([seed, index], tf.int64)
            examples = self._generate_batch(batch_seed, weights, label_tensor)
            return examples.numpy()[: num_samples - index * GENERATION_BATCH_SIZE]

        return map(generate_batch, range(math.ceil(num_samples / GENERATION_BATCH_SIZE)))

    def require_class_count(self) -> int:
        if self.class_weights is None:
            raise ValueError(
                "These generators are not conditional, so they take no label. Train with "
                "conditional.gin or semi_supervised.gin."
            )
        return len(self.class_weights)

    def generate_batch(
        self, seed: tf.Tensor, weights: tf.Tensor, label: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Returns `GENERATION_BATCH_SIZE` samples, from regions with probabilities `weights`."""
        weight_seed, latent_seed, region_seed = tf.unstack(tf.random.split(seed, 3))
        shape = [GENERATION_BATCH_SIZE, *self.input_shape]
        latents = tf.random.stateless_normal(shape, latent_seed)
        if self.class_weights is not None:
            labels = self.draw_labels(shape[:1], tf.random.fold_in(latent_seed, 0))
            latents = self.encode_labels(latents, labels if label is None else 0 * labels + label)
        regions = tf.random.stateless_categorical(
            tf.math.log(weights)[None], GENERATION_BATCH_SIZE, region_seed, tf.int32
        )
        draw = self.draw_networks(weight_seed, self.spread)
        return self.run_networks(draw, latents, member_indices=regions[0])

    def get_arguments(self) -> dict[str, Any]:
        return super().get_arguments() | {"class_weights": self.class_weights}


def _create_class_codes(class_weights: Sequence[float], latent_shape: Any) -> np.ndarray:
    """Returns each class's latent mean. NumPy guarantees this generator's stream."""
    if len(class_weights) < 2 or min(class_weights) < 0 or not any(class_weights):
        raise ValueError(
            f"class_weights must not be negative or all 0, and needs 2 or more classes, but is "
            f"{class_weights}."
        )
    codes = np.random.RandomState(0).normal(size=(len(class_weights), math.prod(latent_shape)))
    gram = codes @ codes.T
    squared_distances = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram
    min_distance = np.sqrt(squared_distances[np.triu_indices(len(codes), 1)].min())
    codes = (codes - codes.mean(axis=0)) * _MIN_CODE_DISTANCE / min_distance
    return codes.reshape(-1, *latent_shape).astype(np.float32)
