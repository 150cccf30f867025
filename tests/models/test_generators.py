import keras
import numpy as np
import pytest
from helpers.gans import CLASSES, SAMPLER, VECTORS

from bayesgan_tf import BayesianGAN, DiscriminatorEnsemble, GeneratorEnsemble, models


def create_conditional_gan(class_weights, likelihood=None):
    ensemble = {"num_members": 2, "sampler": SAMPLER}
    return BayesianGAN(
        GeneratorEnsemble(
            *models.mlp_generator([3], [32], 8), class_weights=class_weights, **ensemble
        ),
        DiscriminatorEnsemble(*models.mlp_discriminator([3], 4, [32]), **ensemble),
        likelihood or models.SemiSupervised(),
        num_generated=32,
    )


def test_samples_have_the_requested_class_and_otherwise_follow_class_weights(tmp_path):
    gan = create_conditional_gan([6, 3, 1])
    gan.fit(VECTORS, CLASSES, epochs=40, verbose=0)
    gan.save(tmp_path / "gan.keras")
    gan = keras.saving.load_model(tmp_path / "gan.keras")
    for label in range(3):  # Class k is the cluster on axis k.
        assert np.mean(gan.generate(200, label=label).argmax(-1) == label) > 0.9
    proportions = np.bincount(gan.generate(2000).argmax(-1)) / 2000
    np.testing.assert_allclose(proportions, [0.6, 0.3, 0.1], atol=0.05)


def test_invalid_labels_and_class_weights_are_rejected():
    with pytest.raises(ValueError, match="label must be from 0 to 2, not 3"):
        create_conditional_gan([1, 1, 1]).generate(1, label=3)
    with pytest.raises(ValueError, match="not conditional"):
        create_conditional_gan(None).generate(1, label=0)
    with pytest.raises(ValueError, match="2 class_weights"):
        create_conditional_gan([1, 1])
    with pytest.raises(ValueError, match="must not be negative"):
        create_conditional_gan([1, -1, 1])
