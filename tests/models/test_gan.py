import keras
import numpy as np
import pytest
from helpers.gans import (
    CLASSES,
    FEW_LABELS,
    IMAGES,
    SAMPLER,
    VECTORS,
    assert_same_state,
    create_mlp_gan,
    read_state,
)
from scipy.special import softmax

from bayesgan_tf import BayesianGAN, DiscriminatorEnsemble, GeneratorEnsemble, models


@pytest.mark.parametrize("likelihood", [models.NonSaturating(), models.Wasserstein()], ids=repr)
def test_samples_match_the_data_mean_and_scale(likelihood):
    gan = create_mlp_gan(likelihood)
    data = np.float32([2, -1, 0] + 0.5 * np.random.default_rng(0).normal(size=(320, 3)))
    gan.compile(steps_per_execution=10)
    gan.fit(data, epochs=100, verbose=0)
    samples = gan.generate(2000)
    np.testing.assert_allclose(samples.mean(0), [2, -1, 0], atol=0.3)
    assert 0.2 < samples.std(0).mean() < 0.8


def test_classifies_from_few_labels_with_keras_callbacks(tmp_path):
    gan = create_mlp_gan(
        models.SemiSupervised(consistency=1.0, feature_matching=1.0), share_trunk=True
    )
    history = gan.fit(
        VECTORS,
        FEW_LABELS,
        epochs=8,
        validation_data=(VECTORS, CLASSES),
        callbacks=[
            keras.callbacks.CSVLogger(tmp_path / "log.csv"),
            keras.callbacks.TensorBoard(tmp_path),
            keras.callbacks.TerminateOnNaN(),
            keras.callbacks.EarlyStopping("val_error", mode="min", patience=8),
            keras.callbacks.ModelCheckpoint(tmp_path / "gan.keras"),
        ],
        verbose=0,
    ).history
    assert set(history) == {"loss", "generator_loss", "discriminator_loss", "val_error"}
    assert history["val_error"][-1] < 2
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 1 + 8
    assert int(gan.step) == 8 * 10 and gan.num_examples == 300

    loaded = keras.saving.load_model(tmp_path / "gan.keras")
    np.testing.assert_array_equal(loaded(VECTORS), gan(VECTORS))
    for model in gan, loaded:
        model.fit(VECTORS, FEW_LABELS, shuffle=False, verbose=0)
    assert_same_state(read_state(loaded), read_state(gan))


def test_samples_and_predictions_follow_the_region_weights():
    gan = create_mlp_gan(models.SemiSupervised())
    variables = gan.get_state_variables()
    for ensemble in gan.get_ensembles():
        variables[f"{ensemble}/members/mixture.weights"].assign([0.8, 0.2])
    means = variables["generator/members/mixture.means"]
    means.assign(np.float32([[0], [1]]) * np.ones(means.shape))  # Region 0 generates zeros.
    assert np.mean(gan.generate(4000)[:, 0] == 0) == pytest.approx(0.8, abs=0.02)
    assert not gan.generate(300, region=0).any() and gan.generate(300, region=1).all()
    np.testing.assert_array_equal(gan.generate(9, seed=1), gan.generate(9, seed=1))

    averaged = [0.8, 0.2] @ softmax(gan.discriminators(VECTORS)[..., :-1], axis=-1)
    np.testing.assert_allclose(gan(VECTORS), averaged, atol=1e-5)
    variances = variables["discriminator/members/mixture.covariances"]
    variances.assign(np.full(variances.shape, 0.01))
    assert 1e-3 < np.abs(gan(VECTORS) - averaged).mean() < 0.2


@pytest.mark.parametrize(("precision", "jit_compile"), [("bfloat16", False), ("float32", True)])
def test_dcgan_trains_with_every_term(precision, jit_compile):
    settings = {"widths": [4, 4], "precision": precision}
    augment = models.Augment(True, 0.1, 0.1, 0.1, 0.3, 0.1)
    gan = BayesianGAN(
        GeneratorEnsemble(*models.dcgan_generator([8, 8, 3], **settings), num_members=2),
        DiscriminatorEnsemble(*models.dcgan_discriminator([8, 8, 3], 4, **settings), num_members=2),
        models.SemiSupervised(models.Wasserstein(), 1.0, 1.0, augment, 1.0, 0.0, augment),
        num_generated=5,
    )
    gan.compile(jit_compile=jit_compile)
    before = read_state(gan)
    gan.fit(IMAGES, FEW_LABELS[:20], batch_size=10, verbose=0)
    for name, value in read_state(gan).items():
        assert np.isfinite(value).all()
        if name.endswith("position"):
            assert np.mean(value != before[name]) > 0.99


@pytest.mark.parametrize(("cross_mode_prob", "follows"), [(0.3, True), (0.0, False)])
def test_region_weights_follow_uneven_clusters_only_with_the_cross_mode_move(
    cross_mode_prob, follows
):
    sizes, centers = [0.6, 0.3, 0.1], 3 * np.eye(3)
    random = np.random.default_rng(0)
    data = random.normal(centers[random.choice(3, 1280, p=sizes)], 0.3).astype(np.float32)
    sampler = models.Sampler(
        cross_mode_prob=cross_mode_prob, num_warmup_steps=100, weight_memory=50
    )
    linear = keras.Sequential([keras.Input([3]), keras.layers.Dense(3)])
    gan = BayesianGAN(
        GeneratorEnsemble(linear, num_members=3, sampler=sampler),
        DiscriminatorEnsemble(
            *models.mlp_discriminator([3], 1, [32]), num_members=1, sampler=SAMPLER
        ),
    )
    one_in_each_cluster = np.hstack([np.tile(0.3 * np.eye(3).ravel(), (3, 1)), centers])
    gan.get_state_variables()["generator/members/position"].assign(one_in_each_cluster)
    gan.compile(steps_per_execution=10)
    gan.fit(data, batch_size=128, epochs=100, verbose=0)
    shares = np.bincount(gan.generate(5000).argmax(axis=-1)) / 5000
    for estimate in shares, gan.generators.region_weights:
        error = np.abs(estimate - np.array(sizes)).sum() / 2
        assert error < 0.05 if follows else error > 0.2


def test_num_generated_below_num_members_is_rejected():
    generators = GeneratorEnsemble(*models.mlp_generator([2], [4]), num_members=3)
    discriminators = models.DiscriminatorEnsemble(*models.mlp_discriminator([2], 1, [4]))
    with pytest.raises(ValueError, match="too few"):
        models.BayesianGAN(generators, discriminators, num_generated=2)
