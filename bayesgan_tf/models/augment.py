"""Random, differentiable transforms that preserve an example's class."""

import dataclasses
import math

import tensorflow as tf

from bayesgan_tf.models.replicas import draw_shard
from bayesgan_tf.models.serialization import ArgumentsConfig, register


@register
@dataclasses.dataclass(frozen=True)
class Augment(ArgumentsConfig):
    """Augments images in [-1, 1]. Vectors get only the noise.

    Attributes:
        flip: Whether to mirror half of the images left to right.
        shift: The largest shift, as a fraction of the side.
        zoom: The largest relative stretch of each axis.
        colour: The largest change in brightness, and in relative contrast and saturation.
        cutout: The side of a square to mask, as a fraction of the image's.
        noise: The standard deviation of added Gaussian noise.
        interpolate: Whether images may shift by a fraction of a pixel. Tiny ones need it, but it
            blurs the training images and not the test images.
        rotation: The largest rotation, as a fraction of a half turn.
        tone: The largest amplitude of a random, nonlinear change to each channel's values.
    """

    flip: bool = False
    shift: float = 0.0
    zoom: float = 0.0
    colour: float = 0.0
    cutout: float = 0.0
    noise: float = 0.0
    interpolate: bool = False
    rotation: float = 0.0
    tone: float = 0.0

    def __call__(
        self, examples: tf.Tensor, seed: tf.Tensor, probability: tf.Tensor | None = None
    ) -> tf.Tensor:
        """With `probability`, each image transform applies to only that fraction of the images."""
        uniform_seed, noise_seed = tf.unstack(tf.random.split(seed))
        if examples.shape.rank == 4:
            examples = self._transform_images(examples, uniform_seed, probability)
        if self.noise:
            shape = [tf.shape(examples)[0], *examples.shape[1:]]
            examples += draw_shard(tf.random.stateless_normal, shape, noise_seed, stddev=self.noise)
        return examples

    def _transform_images(
        self, images: tf.Tensor, seed: tf.Tensor, probability: tf.Tensor | None
    ) -> tf.Tensor:
        def draw_uniform(column_count: int, seed: tf.Tensor) -> tf.Tensor:
            shape = [tf.shape(images)[0], column_count]
            return draw_shard(tf.random.stateless_uniform, shape, seed, minval=-1, maxval=1)

        warp, colors, square = tf.split(draw_uniform(10, seed), [5, 3, 2], axis=1)
        more_draws = draw_uniform(6 + 2 * images.shape[3], tf.random.fold_in(seed, 0))
        gates, angles, curves = tf.split(more_draws, [5, 1, -1], axis=1)
        transforms = [
            (self.rotation, self._rotate_images, angles),
            (self.flip or self.shift or self.zoom, self._warp_images, warp),
            (self.tone, self._distort_tones, curves),
            (self.colour, self._jitter_colors, colors),
            (self.cutout, self._mask_square, square),
        ]
        for index, (is_enabled, transform, uniform_draws) in enumerate(transforms):
            if is_enabled and probability is None:
                images = transform(images, uniform_draws)
            elif is_enabled:
                is_applied = tf.abs(gates[:, index, None, None, None]) < probability
                images = tf.where(is_applied, transform(images, uniform_draws), images)
        return images

    def _rotate_images(self, images: tf.Tensor, uniform_draws: tf.Tensor) -> tf.Tensor:
        """Takes the nearest pixels, with edge padding."""
        count, (height, width, channel_count) = tf.shape(images)[0], images.shape[1:]
        angles = math.pi * self.rotation * uniform_draws[..., None]
        center_y, center_x = (height - 1) / 2, (width - 1) / 2
        y = tf.range(height, dtype=tf.float32)[:, None] - center_y
        x = tf.range(width, dtype=tf.float32) - center_x
        rows = tf.clip_by_value(center_y + tf.cos(angles) * y + tf.sin(angles) * x, 0, height - 1)
        columns = tf.clip_by_value(center_x + tf.cos(angles) * x - tf.sin(angles) * y, 0, width - 1)
        pixels = tf.cast(width * tf.round(rows) + tf.round(columns), tf.int32)
        offsets = height * width * tf.range(count)[:, None, None]
        rotated = tf.gather(tf.reshape(images, [-1, channel_count]), offsets + pixels)
        return tf.ensure_shape(rotated, images.shape)

    def _distort_tones(self, images: tf.Tensor, uniform_draws: tf.Tensor) -> tf.Tensor:
        amplitudes, phases = tf.split(uniform_draws[:, None, None], 2, axis=-1)
        return images + self.tone * amplitudes * tf.sin(math.pi * (images + phases))

    def _warp_images(self, images: tf.Tensor, uniform_draws: tf.Tensor) -> tf.Tensor:
        """Resamples each axis by a matrix product, which is fast on every device."""
        _, height, width, _ = images.shape
        stretch, shift = 1 + self.zoom * uniform_draws[:, :2], self.shift * uniform_draws[:, 2:4]
        mirror = tf.where(self.flip & (uniform_draws[:, 4] < 0), -1.0, 1.0)
        rows = self._create_resampling_matrices(height, stretch[:, 0], shift[:, 0])
        columns = self._create_resampling_matrices(width, mirror * stretch[:, 1], shift[:, 1])
        return tf.einsum("nxw,nywc->nyxc", columns, tf.einsum("nyh,nhwc->nywc", rows, images))

    def _create_resampling_matrices(
        self, size: int, stretch: tf.Tensor, shift: tf.Tensor
    ) -> tf.Tensor:
        """Returns the matrices for one axis, `[n, size, size]`, with edge padding."""
        pixels, center = tf.range(size, dtype=tf.float32), (size - 1) / 2
        sources = center + stretch[:, None] * (pixels - center) + size * shift[:, None]
        sources = tf.clip_by_value(sources if self.interpolate else tf.round(sources), 0, size - 1)
        return tf.nn.relu(1 - tf.abs(sources[..., None] - pixels))

    def _jitter_colors(self, images: tf.Tensor, uniform_draws: tf.Tensor) -> tf.Tensor:
        brightness, contrast, saturation = tf.unstack(
            self.colour * uniform_draws[..., None, None, None], 3, 1
        )
        images += saturation * (images - tf.reduce_mean(images, axis=3, keepdims=True))
        images += contrast * (images - tf.reduce_mean(images, axis=[1, 2, 3], keepdims=True))
        return images + brightness

    def _mask_square(self, images: tf.Tensor, uniform_draws: tf.Tensor) -> tf.Tensor:
        rows, columns = (
            tf.abs(tf.linspace(-1.0, 1.0, images.shape[axis + 1]) - uniform_draws[:, axis, None])
            < self.cutout
            for axis in range(2)
        )
        return tf.where((rows[:, :, None] & columns[:, None, :])[..., None], 0.0, images)
