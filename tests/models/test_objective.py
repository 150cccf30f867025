import numpy as np
import pytest
import tensorflow as tf
from helpers.gans import create_mlp_gan

import bayesgan_tf
from bayesgan_tf import models
from bayesgan_tf.models.inputs import Batch

VECTORS = np.random.default_rng(0).normal(size=(12, 3)).astype(np.float32)
SEED = tf.constant([0, 0])


def create_small_gan(share_trunk=False, **options):
    return bayesgan_tf.BayesianGAN(
        models.GeneratorEnsemble(*models.mlp_generator([3], [8], 2), num_members=2),
        models.DiscriminatorEnsemble(
            *models.mlp_discriminator([3], 1, [8], share_trunk), num_members=2
        ),
        num_examples=12,
        num_generated=4,
        **options,
    )


@pytest.mark.parametrize("share_trunk", [False, True])
def test_gradients_match_equations_1_and_2(share_trunk):
    """Each member follows its own likelihood, and a trunk the weighted mean of its members'."""
    gan = create_mlp_gan(share_trunk=share_trunk, num_examples=300, num_generated=9)
    psi, phi = tf.constant([0.9, 0.1]), tf.constant([0.3, 0.7])
    gan.get_state_variables()["generator/members/mixture.weights"].assign(psi)
    gan.get_state_variables()["discriminator/members/mixture.weights"].assign(phi)
    seed = tf.constant([0, 0])
    updates = gan.estimate_updates(Batch(tf.constant(VECTORS)), seed)[0]

    latents = tf.random.stateless_normal([9, 2], tf.random.split(seed)[0])
    with tf.GradientTape(persistent=True) as tape:
        generators, discriminators = (
            gan.generators.get_residents(tape),
            gan.discriminators.get_residents(tape),
        )
        generated = gan.generators.run_networks(generators, latents)
        real, fake = (
            gan.discriminators.run_networks(discriminators, x).logits[..., 0]
            for x in (VECTORS, generated)
        )

        def average_per_pair(values):  # [discriminators, generators]
            return tf.stack([tf.reduce_mean(values[:, j::2], axis=1) for j in range(2)], axis=1)

        log_sigmoid = tf.math.log_sigmoid
        equation_1 = 300 * tf.tensordot(phi, average_per_pair(log_sigmoid(fake)), 1)
        equation_2 = 300 * tf.reduce_mean(log_sigmoid(real), axis=1)
        equation_2 += 300 * tf.tensordot(average_per_pair(log_sigmoid(-fake)), psi, 1)

    ensembles = [(generators, equation_1, psi), (discriminators, equation_2, phi)]
    for (draw, values, weights), (members, *trunk) in zip(ensembles, updates, strict=True):
        np.testing.assert_allclose(members.log_prob, values, 1e-5)
        own = tape.gradient(values, draw.members.position)
        np.testing.assert_allclose(members.gradient, own, 1e-3, 1e-3)
        assert len(trunk) == share_trunk
        if share_trunk:
            shared = tape.gradient(values, draw.trunk.position, weights)
            np.testing.assert_allclose(trunk[0].gradient, shared, 1e-3, 1e-3)


@pytest.mark.parametrize("independent", [True, False])
def test_independent_gans_are_isolated(independent):
    gan = create_small_gan(independent=independent)
    before = gan.estimate_updates(Batch(tf.constant(VECTORS)), SEED)[0]
    perturbed_rows = np.where(np.arange(12)[:, None] % 2, VECTORS + 1, VECTORS)
    for ensemble in gan.get_ensembles().values():
        ensemble.members.position.assign(ensemble.members.position * np.float32([[1], [2]]))
    after = gan.estimate_updates(Batch(tf.constant(perturbed_rows)), SEED)[0]
    for (old,), (new,) in zip(before, after, strict=True):
        assert np.allclose(old.gradient[0], new.gradient[0]) == independent
        assert not np.allclose(old.gradient[1], new.gradient[1])


def test_past_prior_adds_the_terms_of_the_average_past_discriminator():
    gan, plain = create_small_gan(True, past_prior=True), create_small_gan(True)
    heads = [gan.discriminators.members.position.numpy()]
    for _ in range(3):
        gan.train_step(tf.constant(VECTORS))
        heads.append(gan.discriminators.members.position.numpy())
    np.testing.assert_allclose(gan.past_average.position, np.mean(heads, axis=0), atol=1e-6)

    for name, variable in plain.get_state_variables().items():
        variable.assign(gan.get_state_variables()[name])
    batch = Batch(tf.constant(VECTORS))
    with_prior, present = (
        gan.estimate_updates(batch, SEED)[0],
        plain.estimate_updates(batch, SEED)[0],
    )
    plain.discriminators.members.position.assign(gan.past_average.position)
    expected = present[0][0].gradient + plain.estimate_updates(batch, SEED)[0][0][0].gradient
    np.testing.assert_allclose(with_prior[0][0].gradient, expected, 1e-4, 1e-5)
    np.testing.assert_allclose(with_prior[1][1].gradient, present[1][1].gradient, 1e-4, 1e-5)


def test_penalties_are_subtracted_from_the_log_prob_and_the_log_mass():
    plain, penalized = (create_small_gan(likelihood=models.NonSaturating(p)) for p in (0.0, 4.0))
    penalized.set_weights(plain.get_weights())
    batch = Batch(tf.constant(VECTORS))
    draws = [ensemble.get_residents() for ensemble in penalized.get_ensembles().values()]
    objectives = penalized.run_forward_pass(draws, batch, SEED)
    _, penalty = penalized.compute_penalties(draws, objectives, SEED)
    before, after = (gan.estimate_updates(batch, SEED)[0][1][0] for gan in (plain, penalized))
    assert np.min(penalty) > 0
    np.testing.assert_allclose(before.log_prob - after.log_prob, 12 * penalty, 1e-4)
    np.testing.assert_allclose(before.log_mass - after.log_mass, 4 * penalty, 1e-4)
