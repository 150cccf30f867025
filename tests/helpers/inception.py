"""A small substitute for the Inception network."""

import numpy as np
import tensorflow as tf


def save_small_inception(directory, seed=0):
    """Like TF-GAN's, it resizes its input, and returns a rank-4 `pool_3` and 1,008 logits."""
    random, module = np.random.default_rng(seed), tf.Module()
    module.kernel = tf.Variable(random.normal(0, 0.3, (4, 4, 3, 16)), dtype=tf.float32)
    module.head = tf.Variable(random.normal(size=(16, 1008)), dtype=tf.float32)

    @tf.function(input_signature=[tf.TensorSpec([None, None, None, 3])], autograph=False)
    def run_network(images):
        pool = tf.nn.relu(tf.nn.conv2d(tf.image.resize(images, [4, 4]), module.kernel, 1, "VALID"))
        return {"pool_3": pool, "logits": pool[:, 0, 0] @ module.head}

    module.__call__ = run_network
    tf.saved_model.save(module, str(directory))
