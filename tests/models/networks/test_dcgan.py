import numpy as np
import pytest

from bayesgan_tf import DiscriminatorEnsemble, GeneratorEnsemble, models
from bayesgan_tf.models.networks.layers import Residual
from bayesgan_tf.models.serialization import deserialize_model, serialize_model


@pytest.mark.parametrize("shape", [(8, 8, 1), (28, 28, 1), (48, 30, 3)])
def test_networks_accept_any_image_size(shape):
    networks = models.dcgan_generator(shape, widths=[4, 4, 4, 4], latent_size=5)
    images = GeneratorEnsemble(*networks, num_members=2).generate(3)
    assert images.shape == (3, *shape)
    networks = models.dcgan_discriminator(
        shape, 7, widths=[4, 4, 4, 4], dense_widths=[4], pooling=True
    )
    assert DiscriminatorEnsemble(*networks, num_members=2)(images).shape == (3, 2, 7)


def test_residual_blocks_add_to_their_input_update_statistics_and_serialize():
    trunk = models.dcgan_discriminator([8, 8, 3], widths=[4, 4], residual_blocks=[2]).trunk
    first, _ = (layer for layer in trunk.layers if isinstance(layer, Residual))
    images = np.random.default_rng(0).normal(size=(5, 8, 8, 3)).astype(np.float32)
    trunk(images, training=True)
    assert np.any(first.branch[1].moving_mean)
    loaded = deserialize_model(serialize_model(trunk), "auto")
    loaded.set_weights(trunk.get_weights())
    np.testing.assert_array_equal(loaded(images), trunk(images))
    first.set_weights([np.zeros_like(weight) for weight in first.get_weights()])
    np.testing.assert_array_equal(first(np.ones((1, 4, 4, 4), np.float32)), 1)
    with pytest.raises(ValueError, match="at most 2 counts"):
        models.dcgan_generator([8, 8, 3], widths=[4, 4], residual_blocks=[1, 1, 1])


def test_vector_shape_is_rejected():
    with pytest.raises(ValueError, match="For vectors use the MLP"):
        models.dcgan_generator([100])


def test_pooling_widths_apply_only_with_pooling():
    def count_features(pooling):
        networks = models.dcgan_discriminator(
            [8, 8, 3], 3, widths=[4, 6], pooling=pooling, pooling_widths=[2, 5]
        )
        return networks.trunk.output_shape[-1]

    assert (count_features(True), count_features(False)) == (5, 2 * 2 * 6)
