"""Small GANs, and data for them."""

import numpy as np

from bayesgan_tf import BayesianGAN, DiscriminatorEnsemble, GeneratorEnsemble, models
from bayesgan_tf.mcmc import Anneal

RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.integers(0, 3, 300)
VECTORS = (3 * np.eye(3)[CLASSES] + 0.3 * RANDOM.normal(size=(300, 3))).astype(np.float32)
FEW_LABELS = np.where(np.arange(300) < 15, CLASSES, -1)
IMAGES = RANDOM.integers(0, 256, (20, 8, 8, 3), np.uint8)
SAMPLER = models.Sampler(step_size=Anneal(4e-3, 2e-3, 100), num_warmup_steps=2, weight_memory=5)


def create_mlp_gan(likelihood=None, share_trunk=False, **settings):
    likelihood = likelihood or models.NonSaturating()
    outputs = 4 if isinstance(likelihood, models.SemiSupervised) else 1
    ensemble = {"num_members": 2, "sampler": SAMPLER}
    return BayesianGAN(
        GeneratorEnsemble(*models.mlp_generator([3], [16], 2, share_trunk), **ensemble),
        DiscriminatorEnsemble(
            *models.mlp_discriminator([3], outputs, [16], share_trunk), **ensemble
        ),
        likelihood,
        **{"num_generated": 32} | settings,
    )


def read_state(gan):
    return {name: variable.numpy() for name, variable in gan.get_state_variables().items()}


def assert_same_state(actual, expected, tolerance=0.0):
    for name, value in expected.items():
        np.testing.assert_allclose(actual[name], value, tolerance, tolerance, err_msg=name)
