"""Linear discriminators, whose likelihoods and penalties have closed forms."""

import numpy as np
import tensorflow as tf

from bayesgan_tf.models.context import StepContext
from bayesgan_tf.models.discriminators import DiscriminatorOutput
from bayesgan_tf.models.inputs import Batch

_RANDOM = np.random.default_rng(0)
REAL, GENERATED = _RANDOM.normal(size=(2, 6, 4)).astype(np.float32)
GENERATED_WEIGHTS = _RANDOM.dirichlet(np.ones(6)).astype(np.float32)
LABELS = np.array([0, 2, -1, 1, -1, 2])


def create_linear_context(weights):
    """Returns a step whose discriminators are the matrices `weights`, `[members, 4, outputs]`."""

    def run_discriminators(examples, update_buffers):
        logits = tf.einsum("nd,mdk->mnk", examples, np.float32(weights))
        return DiscriminatorOutput(logits, [examples] * len(weights))

    batch = Batch(tf.constant(REAL), tf.constant(REAL), LABELS)
    return StepContext(run_discriminators, batch, GENERATED, GENERATED_WEIGHTS, tf.constant([0, 0]))
