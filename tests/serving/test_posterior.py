import gin
import keras
import numpy as np
from helpers.runs import train_run

import bayesgan_tf


def test_load_finds_a_custom_layer_and_does_not_change_gin(tmp_path):
    class Twice(keras.Layer):
        def call(self, x):
            return 2 * x

    @gin.register
    def custom_generator(shape, activation):
        return keras.Sequential(
            [keras.Input([2]), keras.layers.Dense(shape[0], activation), Twice()]
        )

    bindings = ["Experiment.generator = @custom_generator", "synthetic.dimension = 3"]
    bindings += ["custom_generator.activation = @tf.nn.tanh", "GeneratorEnsemble.num_members = 2"]
    train_run(tmp_path, ["synthetic_fhmc.gin"], bindings, steps=1)
    before = gin.config_str()
    samples = bayesgan_tf.load(tmp_path).model.generate(400)
    assert samples.shape == (400, 3) and 1 < np.abs(samples).max() <= 2
    assert gin.config_str() == before
