"""Eq. 3: each member's mean log-likelihood, given the other ensemble and a minibatch."""

import functools
import itertools

import numpy as np
import tensorflow as tf

from bayesgan_tf.models import replicas
from bayesgan_tf.models.adaptive_augment import AdaptiveAugment
from bayesgan_tf.models.context import ReplayContext, StepContext
from bayesgan_tf.models.discriminators import DiscriminatorEnsemble
from bayesgan_tf.models.ensembles import Ensemble, EnsembleDraw
from bayesgan_tf.models.generators import GeneratorEnsemble
from bayesgan_tf.models.inputs import Batch
from bayesgan_tf.models.instances import NetworkInstances
from bayesgan_tf.models.likelihoods import Likelihood


class Objective:
    """Evaluates every generator in `draws` against every discriminator, on one batch.

    Its methods return one tensor `[members]` for each draw.

    Args:
        likelihood: The terms of Eqs. 1 and 2.
        generators: The generators, or None.
        discriminators: The discriminators.
        draws: The generators' networks, if there are any, and then the discriminators'.
        batch: Real examples.
        generated_count: The number of examples that the generators produce in all.
        seed: Determines the latents and the likelihood's noise.
        past_members: Earlier discriminators, against which the generators are also evaluated.
        augment: Applied to the real and the generated examples.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        generators: GeneratorEnsemble | None,
        discriminators: DiscriminatorEnsemble,
        draws: list[EnsembleDraw],
        batch: Batch,
        generated_count: int,
        seed: tf.Tensor,
        past_members: NetworkInstances | None = None,
        augment: AdaptiveAugment | None = None,
    ) -> None:
        self.likelihood = likelihood
        self.discriminator_weights = _get_member_weights(discriminators, draws[-1])
        latent_seed, context_seed = tf.unstack(tf.random.split(seed))
        generated = generated_weights = labels = None
        if generators is not None:
            shape = [generated_count, *generators.input_shape]
            latents = replicas.draw_shard(tf.random.stateless_normal, shape, latent_seed)
            if generators.class_weights is not None:
                label_seed = tf.random.fold_in(latent_seed, 0)
                labels = replicas.draw_shard(generators.draw_labels, [generated_count], label_seed)
                latents = generators.encode_labels(latents, labels)
            generated = generators.run_networks(draws[0], latents, training=True)
            if augment is not None:
                real_seed, generated_seed = (tf.random.fold_in(latent_seed, n) for n in (1, 2))
                batch = batch._replace(real=augment.transform_images(batch.real, real_seed))
                generated = augment.transform_images(generated, generated_seed)
            self.averaging = _create_averaging_matrix(generated_count, len(draws[0].members))
            weights = _get_member_weights(generators, draws[0])
            generated_weights = tf.linalg.matvec(self.averaging, weights, transpose_a=True)
        run = functools.partial(discriminators.run_networks, draws[-1], training=True)
        self.context = StepContext(
            run, batch, generated, generated_weights, context_seed, labels,
            lambda x: discriminators.run_networks(discriminators.get_mean_networks(), x),
        )  # fmt: skip
        self.context.labeled_output = likelihood.run_labeled_examples(self.context)
        self.generator_contexts = [] if generators is None else [self.context]
        if generators is not None and past_members is not None:
            draw = EnsembleDraw(past_members)
            run = functools.partial(discriminators.run_networks, draw, training=True)
            self.generator_contexts.append(ReplayContext(self.context, run))

    def compute_log_likelihoods(self) -> list[tf.Tensor]:
        discriminators = self.likelihood.compute_discriminator_terms(self.context)
        if not self.generator_contexts:
            return [discriminators]
        terms = functools.reduce(
            tf.add, map(self.likelihood.compute_generator_terms, self.generator_contexts)
        )
        per_example = tf.tensordot(self.discriminator_weights, terms, 1)
        return [tf.linalg.matvec(self.averaging, per_example), discriminators]

    def compute_penalties(self) -> list[tf.Tensor]:
        zeros = tf.zeros_like(self.discriminator_weights)
        discriminators = sum(self.likelihood.compute_discriminator_penalties(self.context), zeros)
        if not self.generator_contexts:
            return [discriminators]
        terms = map(self.likelihood.compute_generator_penalties, self.generator_contexts)
        shared = tf.tensordot(self.discriminator_weights, sum(itertools.chain(*terms), zeros), 1)
        return [tf.fill(self.averaging.shape[:1], shared), discriminators]

    def compute_auc(self) -> tf.Tensor:
        """The fraction of real-generated pairs that the discriminators rank correctly."""
        return tf.reduce_mean(tf.cast(self.context.compute_logit_gaps() > 0, tf.float32))


def _get_member_weights(ensemble: Ensemble, draw: EnsembleDraw) -> tf.Tensor:
    return ensemble.region_weights if len(draw.members) > 1 else tf.ones([1])


def _create_averaging_matrix(row_count: int, member_count: int) -> tf.Tensor:
    """Returns the matrix `[member_count, row_count]` that averages each generator's own rows."""
    is_own = np.arange(row_count) % member_count == np.arange(member_count)[:, None]
    return tf.constant(is_own / is_own.sum(axis=1, keepdims=True), tf.float32)
