import numpy as np
import tensorflow as tf

from bayesgan_tf import models


def test_each_transform_matches_its_setting():
    images = tf.random.stateless_uniform([64, 8, 8, 3], [0, 0], -1, 1)
    seed = tf.constant([1, 2])
    np.testing.assert_array_equal(models.Augment()(images, seed), images)
    flipped = models.Augment(flip=True)(images, seed)
    same, mirrored = (np.isclose(flipped, x).all((1, 2, 3)) for x in (images, images[:, :, ::-1]))
    assert (same ^ mirrored).all() and 20 < mirrored.sum() < 44

    ramp = tf.broadcast_to(tf.range(8.0)[:, None], [64, 8, 8, 1])
    shifts = (models.Augment(shift=0.25)(ramp, seed) - ramp).numpy()[:, 4, 4]
    assert set(shifts.ravel()) == {-2, -1, 0, 1, 2}
    shifts = (models.Augment(shift=0.25, interpolate=True)(ramp, seed) - ramp).numpy()[:, 4, 4]
    assert 1.5 < np.abs(shifts).max() <= 2 and len(np.unique(shifts)) == 64
    masked_counts = np.sum(models.Augment(cutout=0.5)(images, seed) == 0, axis=(1, 2))
    assert masked_counts.min() > 0 and masked_counts.max() == 16


def test_rotation_moves_pixels_along_circles_up_to_its_angle():
    y, x = np.mgrid[-16:17, -16:17].astype(np.float32)
    coordinates = np.tile(np.stack([y, x], -1), (64, 1, 1, 1))
    sources = models.Augment(rotation=0.25)(tf.constant(coordinates), tf.constant([1, 2]))
    source_y, source_x = sources.numpy()[:, 16, 28].T
    np.testing.assert_allclose(np.hypot(source_y, source_x), 12, atol=0.71)
    degrees = np.degrees(np.arctan2(source_y, source_x))
    assert -48 < degrees.min() < -35 and 35 < degrees.max() < 48


def test_tone_is_a_function_of_each_pixels_value():
    images = tf.round(tf.random.stateless_uniform([8, 8, 8, 1], [0, 0], -1, 1))
    distorted = models.Augment(tone=0.3)(images, tf.constant([1, 2]))
    assert 0.1 < np.abs(distorted - images).max() <= 0.3
    assert all(len(np.unique(image)) == 3 for image in distorted.numpy())


def test_each_transform_is_skipped_independently_and_is_differentiable():
    images = tf.random.stateless_uniform([1000, 8, 8, 3], [0, 0], -1, 1)
    augment = models.Augment(colour=0.5, cutout=0.5, tone=0.3)
    with tf.GradientTape() as tape:
        tape.watch(images)
        augmented = augment(images, tf.constant([1, 2]), tf.constant(0.4))
    assert abs(np.all(augmented == images, axis=(1, 2, 3)).mean() - 0.6**3) < 0.04
    assert np.any(tape.gradient(augmented, images), axis=(1, 2, 3)).all()
