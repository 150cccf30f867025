import numpy as np
from helpers.linear import GENERATED, GENERATED_WEIGHTS, LABELS, REAL, create_linear_context
from scipy.special import expit, softmax

from bayesgan_tf.models import NonSaturating, Relativistic, SemiSupervised, Wasserstein


def test_non_saturating_is_a_bernoulli_model_weighted_by_the_mixture():
    weights = np.random.default_rng(0).normal(size=(2, 4, 1))
    real, fake = (expit(x @ weights)[..., 0] for x in (REAL, GENERATED))
    context, likelihood = create_linear_context(weights), NonSaturating()
    np.testing.assert_allclose(likelihood.compute_generator_terms(context), np.log(fake), 1e-4)
    expected = np.log(real).mean(1) + np.log(1 - fake) @ GENERATED_WEIGHTS
    np.testing.assert_allclose(likelihood.compute_discriminator_terms(context), expected, 1e-4)


def test_relativistic_averages_over_all_pairs():
    weights = np.random.default_rng(0).normal(size=(2, 4, 1))
    gaps = np.einsum("grd,md->mgr", REAL - GENERATED[:, None], weights[..., 0])
    context, likelihood = create_linear_context(weights), Relativistic()
    expected = np.log(expit(-gaps)).mean(-1)
    np.testing.assert_allclose(likelihood.compute_generator_terms(context), expected, 1e-4)
    expected = np.log(expit(gaps)).mean(-1) @ GENERATED_WEIGHTS
    np.testing.assert_allclose(likelihood.compute_discriminator_terms(context), expected, 1e-4)


def test_conditional_generators_maximize_the_probability_of_their_class():
    weights = np.random.default_rng(0).normal(size=(2, 4, 4))
    context = create_linear_context(weights)
    context.generated_labels = np.arange(6) % 3
    expected = np.log(softmax(GENERATED @ weights, axis=-1)[:, range(6), np.arange(6) % 3])
    np.testing.assert_allclose(SemiSupervised().compute_generator_terms(context), expected, 1e-4)


def test_wasserstein_is_the_difference_of_mean_scores():
    weights = np.random.default_rng(0).normal(size=(2, 4, 1))
    expected = (REAL.mean(0) - GENERATED_WEIGHTS @ GENERATED) @ weights[..., 0].T
    actual = Wasserstein().compute_discriminator_terms(create_linear_context(weights))
    np.testing.assert_allclose(actual, expected, 1e-4)


def test_semi_supervised_is_a_softmax_over_k_plus_1_classes():
    weights = np.random.default_rng(0).normal(size=(2, 4, 4))
    real, fake = (softmax(x @ weights, axis=-1) for x in (REAL, GENERATED))
    rows = np.flatnonzero(LABELS >= 0)
    classes = np.log(real[:, rows, LABELS[rows]] / (1 - real[:, rows, -1])).mean(1)
    adversarial = np.log(1 - real[..., -1]).mean(1) + np.log(fake[..., -1]) @ GENERATED_WEIGHTS
    context, likelihood = create_linear_context(weights), SemiSupervised(adversarial_weight=0.5)
    context.labeled_output = likelihood.run_labeled_examples(context)

    actual = likelihood.compute_discriminator_terms(context)
    np.testing.assert_allclose(actual, classes + adversarial / 2, 1e-4)
    actual = likelihood.compute_generator_terms(context)
    np.testing.assert_allclose(actual, np.log(1 - fake[..., -1]), 1e-4)
    context.generated = None
    np.testing.assert_allclose(likelihood.compute_discriminator_terms(context), classes, 1e-4)
