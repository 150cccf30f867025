import collections

import keras
import numpy as np
import psutil
import pytest
import tensorflow as tf
from helpers.gans import VECTORS, read_state

from bayesgan_tf import BayesianGAN, DiscriminatorEnsemble, GeneratorEnsemble, models


def test_mean_network_has_averaged_batch_statistics():
    norm = keras.layers.BatchNormalization(momentum=0.0)
    network = keras.Sequential([keras.Input([3]), norm, keras.layers.Dense(4)])
    discriminators = DiscriminatorEnsemble(network, num_members=1)
    gan, expected = BayesianGAN(None, discriminators, models.SemiSupervised(), num_examples=9), 0.0
    for value in range(1, 9):
        gan.train_step((tf.fill([2, 3], float(value)), tf.constant([0, 1])))
        expected += (value - expected) / float(discriminators.mixture.counts[0])
    assert 5 < expected < 7.5
    np.testing.assert_allclose(
        discriminators.draw_networks(tf.constant([0, 0]), 0).members.buffers[0], expected, 1e-5
    )
    np.testing.assert_allclose(discriminators.get_residents().members.buffers[0], 8)


def test_custom_networks_train_with_frozen_layers_and_dropout():
    class Generator(keras.Model):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.dense = keras.layers.Dense(3)

        def call(self, latents):
            return self.dense(latents)

    frozen = keras.layers.Dense(4, trainable=False)
    hidden = [frozen, keras.layers.BatchNormalization(), keras.layers.Dropout(0.5)]
    network = keras.Sequential([keras.Input([3]), *hidden, keras.layers.Dense(1)])
    gan = BayesianGAN(
        GeneratorEnsemble(Generator(), input_shape=[5], num_members=2),
        DiscriminatorEnsemble(network, num_members=2),
    )
    before, template = read_state(gan), network.get_weights()
    gan.fit(tf.data.Dataset.from_tensor_slices(VECTORS).batch(64), verbose=0, shuffle=False)
    after = read_state(gan)

    members = "discriminator/members/"
    assert not np.allclose(*before[members + "position"])
    assert not np.allclose(before[members + "position"], after[members + "position"])
    np.testing.assert_array_equal(after[members + "buffer_0"], [frozen.kernel.numpy()] * 2)
    moving_mean, dropout_seeds = after[members + "buffer_2"], after[members + "buffer_4"]
    assert moving_mean.any() and len(set(dropout_seeds[:, 0])) == 2 and dropout_seeds[:, 1].all()
    assert all(map(np.array_equal, template, network.get_weights()))


def test_member_and_weight_limits_are_enforced(monkeypatch):
    networks = models.mlp_generator([100])
    with pytest.raises(ValueError, match="from 1 to 128"):
        GeneratorEnsemble(*networks, num_members=129)
    memory = collections.namedtuple("memory", "total")(64 * 300_000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    assert GeneratorEnsemble(*networks, num_members=2).generate(1).shape == (1, 100)
    with pytest.raises(ValueError, match="3 copies of a network of 111,100 weights"):
        GeneratorEnsemble(*networks, num_members=3)


def test_constraint_is_rejected_but_a_saved_one_loads():
    layer = keras.layers.Dense(1, kernel_constraint="non_neg")
    network = keras.Sequential([keras.Input([2]), layer])
    with pytest.raises(ValueError, match="has a constraint"):
        GeneratorEnsemble(network, num_members=1)
    config = GeneratorEnsemble(*models.mlp_generator([1], [2], 2), num_members=1).get_config()
    config["member"] = keras.saving.serialize_keras_object(network)
    assert GeneratorEnsemble.from_config(config).generate(3).shape == (3, 1)
