import zipfile

import keras
import numpy as np
import pytest
from helpers.runs import FORMAT_1, assert_positions_match

from bayesgan_tf import GeneratorEnsemble, mcmc, models
from bayesgan_tf.models.networks.layers import UpsampleConv2D
from bayesgan_tf.models.serialization import deserialize_model, serialize_model


def test_format_1_keras_file_gives_the_same_outputs_and_resumes(tmp_path):
    gan, expected = (
        keras.saving.load_model(FORMAT_1 / "gan.keras"),
        np.load(FORMAT_1 / "gan.expected.npz"),
    )
    gan.save(tmp_path / "gan.keras")
    gan = keras.saving.load_model(tmp_path / "gan.keras")
    assert b"Halve" not in zipfile.ZipFile(tmp_path / "gan.keras").read("config.json")
    np.testing.assert_allclose(gan.generate(4, seed=1), expected["samples"], atol=1e-5)
    np.testing.assert_allclose(gan(expected["x"]), expected["probabilities"], atol=1e-5)
    gan.fit(expected["x"], expected["y"], epochs=3, shuffle=False, verbose=0)
    assert_positions_match(gan, expected)


def test_weights_of_a_renamed_layer_load_from_their_format_1_path(tmp_path):
    class Double(keras.layers.Conv2DTranspose):
        pass

    old, new = (
        keras.Sequential([keras.Input([2, 2, 1]), layer_class(1, 4), layer_class(1, 4)])
        for layer_class in (Double, UpsampleConv2D)
    )
    old.save_weights(tmp_path / "old.weights.h5")
    new.load_weights(tmp_path / "old.weights.h5")
    np.testing.assert_equal(new.get_weights(), old.get_weights())


def test_float32_precision_replaces_dtypes_and_no_other_string():
    layer = keras.layers.Dense(2, dtype="mixed_bfloat16", name="bfloat16")
    model_json = serialize_model(keras.Sequential([keras.Input([2], dtype="bfloat16"), layer]))
    model = deserialize_model(model_json, "float32")
    assert model.get_layer("bfloat16").compute_dtype == model.inputs[0].dtype == "float32"
    assert deserialize_model(model_json, "bfloat16").layers[0].compute_dtype == "bfloat16"


@pytest.mark.parametrize(
    "preconditioner", [None, mcmc.DiagonalPreconditioner(7), mcmc.KroneckerPreconditioner(7)]
)
def test_sampler_settings_round_trip(preconditioner):
    sampler = models.Sampler(mcmc.Anneal(1.0, 0.1, 5), preconditioner=preconditioner)
    ensemble = GeneratorEnsemble(*models.mlp_generator([2], [2]), num_members=1, sampler=sampler)
    model_json = serialize_model(ensemble)
    assert deserialize_model(model_json, "auto").sampler == sampler
