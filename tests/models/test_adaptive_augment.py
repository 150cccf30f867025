import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers.gans import IMAGES, assert_same_state, read_state
from sklearn.metrics import roc_auc_score

from bayesgan_tf import BayesianGAN, DiscriminatorEnsemble, GeneratorEnsemble, models
from bayesgan_tf.models.inputs import read_batch

SEED = tf.constant([1, 2])


def create_image_gan(**options):
    return BayesianGAN(
        GeneratorEnsemble(*models.mlp_generator([8, 8, 3], [16], 4), num_members=1),
        DiscriminatorEnsemble(*models.mlp_discriminator([8, 8, 3], 1, [32]), num_members=1),
        num_generated=8,
        **options,
    )


def run_forward_pass(gan):
    draws = [ensemble.get_residents() for ensemble in gan.get_ensembles().values()]
    return gan.run_forward_pass(draws, read_batch(IMAGES), SEED)[0]


def test_probability_rises_under_overfitting_and_is_bounded():
    augment = models.AdaptiveAugment(target_auc=0.8, ramp_steps=4, max_probability=0.6)
    probabilities = []
    for auc in 0.5, 0.9, 0.9, 0.9, 0.7:
        augment.update_probability(tf.constant(auc), example_count=1)
        probabilities.append(float(augment.probability))
    np.testing.assert_allclose(probabilities, [0, 0.25, 0.5, 0.6, 0.35], atol=1e-6)
    augment.update_probability(tf.constant(0.9), example_count=100)
    assert float(augment.probability) == pytest.approx(0.36)
    with pytest.raises(ValueError, match="max_probability"):
        models.AdaptiveAugment(max_probability=2)


def test_real_and_generated_images_are_transformed_alike():
    gan = create_image_gan(augment=models.AdaptiveAugment(models.Augment(cutout=0.5)))
    for probability in 0, 1:
        gan.augment.probability.assign(probability)
        context = run_forward_pass(gan).context
        for images in context.batch.real, context.generated:
            assert np.all(np.any(images == 0, axis=(1, 2, 3)) == probability)


def test_auc_is_the_fraction_of_correctly_ranked_pairs():

    objective = run_forward_pass(create_image_gan())
    outputs = objective.context.real_output, objective.context.generated_output
    logits = np.concatenate([np.ravel(output.logits) for output in outputs])
    expected = roc_auc_score(np.arange(len(logits)) < len(IMAGES), logits)
    assert float(objective.compute_auc()) == pytest.approx(expected)


def test_training_updates_the_probability_and_a_saved_model_resumes_exactly(tmp_path):
    gan = create_image_gan(
        augment=models.AdaptiveAugment(target_auc=0.1, ramp_steps=50), mirror=True
    )
    options = {"x": IMAGES, "epochs": 30, "shuffle": False, "verbose": 0}
    gan.fit(**options)
    assert float(gan.augment.probability) > 0.2
    gan.save(tmp_path / "gan.keras")
    loaded = keras.saving.load_model(tmp_path / "gan.keras")
    for model in gan, loaded:
        model.fit(**options | {"epochs": 2})
    assert_same_state(read_state(loaded), read_state(gan))


@pytest.mark.parametrize("mirror", [False, True])
def test_mirror_flips_about_half_of_the_real_images(mirror):
    real = run_forward_pass(create_image_gan(mirror=mirror)).context.batch.real
    is_mirrored = np.isclose(real, IMAGES[:, :, ::-1] / 127.5 - 1, atol=1e-5).all((1, 2, 3))
    assert 4 < is_mirrored.sum() < 16 if mirror else not is_mirrored.any()
