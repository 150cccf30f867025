import keras
import pytest

from bayesgan_tf.models.inspection import probe_outputs


@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        ("linear", "unbounded"),
        ("softmax", "simplex"),
        ("sigmoid", "unit_interval"),
        ("softplus", "bounded"),
        ("tanh", "bounded"),
    ],
)
def test_final_activation_of_a_subclassed_model_is_detected(activation, expected):
    class Network(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(2)

        def call(self, x):
            return keras.activations.get(activation)(self.dense(x))

    assert probe_outputs(Network(), (3,)) == (2, expected)
