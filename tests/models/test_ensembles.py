import keras
import numpy as np
import pytest

from bayesgan_tf import DiscriminatorEnsemble, GeneratorEnsemble


@pytest.mark.parametrize("ensemble_class", [GeneratorEnsemble, DiscriminatorEnsemble])
def test_nested_inputs_pass_through_both_networks(ensemble_class):
    def create_inputs(size):
        return {
            "values": keras.Input([size], name="values"),
            "label": keras.Input([1], name="label"),
        }

    inputs = create_inputs(2)
    first = keras.Model(inputs, inputs | {"values": keras.layers.Dense(4)(inputs["values"])})
    inputs = create_inputs(4)
    second = keras.Model(inputs, keras.layers.Dense(1)(inputs["values"]) + inputs["label"])
    networks = (second, first) if ensemble_class.trunk_is_first else (first, second)
    ensemble = ensemble_class(*networks, num_members=3)

    values, labels = np.ones((5, 2), np.float32), np.arange(5, dtype=np.float32)[:, None]
    labeled, unlabeled = (ensemble({"values": values, "label": y}) for y in (labels, 0 * labels))
    np.testing.assert_allclose(labeled - unlabeled, np.tile(labels[:, None], (3, 1)), atol=1e-5)
    copy = ensemble_class.from_config(ensemble.get_config())
    assert copy({"values": values, "label": labels}).shape == (5, 3, 1)
