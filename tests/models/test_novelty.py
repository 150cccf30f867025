import keras
import numpy as np
import pytest
from helpers.gans import VECTORS

from bayesgan_tf import DiscriminatorEnsemble, data, models
from bayesgan_tf.models.novelty import MAX_FEATURE_COUNT, compute_novelty, fit_statistics

CODEC = data.VectorCodec((3,))


def create_sequential(*layers):
    return keras.Sequential([keras.Input([3]), *layers])


def create_feature_map_networks():
    layers = keras.layers
    trunk = create_sequential(layers.Dense(600, "relu"), layers.Reshape((5, 6, 20)))
    return keras.Sequential([layers.Flatten(), layers.Dense(4)]), trunk


NETWORKS = {
    "shared_features": (lambda: models.mlp_discriminator([3], 4, [32], True), 32),
    "private_features": (lambda: models.mlp_discriminator([3], 4, [32], False), 32),
    "trunk_feature_map": (create_feature_map_networks, MAX_FEATURE_COUNT),
    "logits_only": (lambda: [create_sequential(keras.layers.Dense(4))], 4),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_scores_are_standardized_and_distant_inputs_are_novel(name):
    create_networks, feature_count = NETWORKS[name]
    discriminators = DiscriminatorEnsemble(*create_networks(), num_members=2)
    statistics = fit_statistics(discriminators, data.wrap_inputs(VECTORS[:100], CODEC))
    assert statistics.whitening.shape == (feature_count, feature_count)
    held_out = compute_novelty(discriminators, statistics, VECTORS[100:]).numpy()
    assert abs(held_out.mean()) < 0.7 and 0.5 < held_out.std() < 2
    distant = 50 * VECTORS[100:]
    assert (compute_novelty(discriminators, statistics, distant) > held_out.max()).numpy().all()
    # The control: the energy alone ranks some distant inputs as the least novel.
    energy = compute_novelty(discriminators, None, np.concatenate([distant, -distant, VECTORS]))
    assert np.argmin(energy) < 2 * len(distant)


@pytest.mark.parametrize("rows", [VECTORS[:1], VECTORS[:2], 0 * VECTORS[:9]], ids=len)
def test_degenerate_training_data_gives_finite_scores(rows):
    discriminators = DiscriminatorEnsemble(*models.mlp_discriminator([3], 4, [8]), num_members=1)
    statistics = fit_statistics(discriminators, data.wrap_inputs(rows, CODEC))
    assert np.isfinite(compute_novelty(discriminators, statistics, VECTORS)).all()
