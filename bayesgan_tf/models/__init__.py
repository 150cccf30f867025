"""Keras models whose weights are sampled by the kernels of `bayesgan_tf.mcmc`."""

from bayesgan_tf.models.adaptive_augment import AdaptiveAugment
from bayesgan_tf.models.augment import Augment
from bayesgan_tf.models.bayesian_network import BayesianNetwork
from bayesgan_tf.models.discriminators import DiscriminatorEnsemble
from bayesgan_tf.models.gan import BayesianGAN
from bayesgan_tf.models.generators import GeneratorEnsemble
from bayesgan_tf.models.likelihoods import (
    Likelihood,
    NonSaturating,
    Relativistic,
    SemiSupervised,
    Wasserstein,
)
from bayesgan_tf.models.networks.dcgan import dcgan_discriminator, dcgan_generator
from bayesgan_tf.models.networks.mlp import mlp_discriminator, mlp_generator
from bayesgan_tf.models.sampler import Sampler

__all__ = [
    "AdaptiveAugment",
    "Augment",
    "BayesianGAN",
    "BayesianNetwork",
    "DiscriminatorEnsemble",
    "GeneratorEnsemble",
    "Likelihood",
    "NonSaturating",
    "Relativistic",
    "Sampler",
    "SemiSupervised",
    "Wasserstein",
    "dcgan_discriminator",
    "dcgan_generator",
    "mlp_discriminator",
    "mlp_generator",
]
