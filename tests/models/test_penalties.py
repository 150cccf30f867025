import numpy as np
import pytest
from helpers.linear import GENERATED, GENERATED_WEIGHTS, REAL, create_linear_context
from scipy.special import log_softmax

from bayesgan_tf.models import Augment, NonSaturating, Relativistic, SemiSupervised, Wasserstein

WEIGHTS = np.float32([0.25, 1.5])[:, None, None] * np.ones((4, 1))  # Gradient norms 0.5 and 3.


def test_r1_is_each_discriminators_own_squared_gradient_norm():
    context, likelihood = create_linear_context(WEIGHTS), NonSaturating(penalty=4.0)
    penalties = likelihood.compute_discriminator_penalties(context)
    np.testing.assert_allclose(penalties, [[0.5, 18]], 1e-4)
    assert not likelihood.compute_generator_penalties(context)
    assert not NonSaturating().compute_discriminator_penalties(context)
    with pytest.raises(ValueError, match="negative"):
        NonSaturating(penalty=-1.0)


def test_relativistic_penalty_is_the_squared_gradient_norm():
    penalties = Relativistic(4.0).compute_discriminator_penalties(create_linear_context(WEIGHTS))
    np.testing.assert_allclose(penalties, [[0.5, 18]], 1e-4)


def test_wasserstein_penalizes_drift_and_each_critics_gradient_norm_above_1():
    likelihood = Wasserstein(penalty=10, drift=0.5)
    drift, lipschitz = likelihood.compute_discriminator_penalties(create_linear_context(WEIGHTS))
    np.testing.assert_allclose(drift, 0.5 * np.square(REAL @ WEIGHTS).mean((1, 2)), 1e-4)
    np.testing.assert_allclose(lipschitz, [0, 40], atol=1e-3)


def test_feature_matching_compares_the_mixtures_mean_with_the_datas():
    context = create_linear_context(np.ones((2, 4, 4)))
    (penalty,) = SemiSupervised(feature_matching=2.0).compute_generator_penalties(context)
    distance = np.mean(np.square(REAL.mean(0) - GENERATED_WEIGHTS @ GENERATED))
    np.testing.assert_allclose(penalty, [2 * distance] * 2, 1e-4)


def test_consistency_uses_only_confident_predictions():
    weights = np.random.default_rng(1).normal(size=(1, 4, 4))
    top = log_softmax((REAL @ weights)[0, :, :-1], axis=-1).max(-1)
    is_confident = np.exp(top) > 0.6
    assert 0 < is_confident.sum() < len(REAL)
    likelihood = SemiSupervised(consistency=1.0, confidence=0.6, distort=Augment())
    (penalty,) = likelihood.compute_discriminator_penalties(create_linear_context(weights))
    assert float(penalty[0]) == pytest.approx(-np.mean(top * is_confident), abs=1e-5)


def test_averaged_labels_come_from_the_mean_networks_with_an_adaptive_threshold():
    student, teacher = np.random.default_rng(1).normal(size=(2, 1, 4, 4))
    context = create_linear_context(student)
    context.run_mean_discriminators = lambda _: create_linear_context(teacher).real_output
    own, targets = (log_softmax((REAL @ w)[0, :, :-1], axis=-1) for w in (student, teacher))
    confidences = np.exp(targets.max(-1))
    expected = -np.mean(own[range(6), targets.argmax(-1)] * (confidences > confidences.mean()))
    likelihood = SemiSupervised(
        consistency=1.0, confidence=None, distort=Augment(), averaged_labels=True
    )
    (penalty,) = likelihood.compute_discriminator_penalties(context)
    assert float(penalty[0]) == pytest.approx(expected, abs=1e-5)


def test_soft_labels_give_the_entropy_of_confident_predictions():
    weights = np.random.default_rng(1).normal(size=(1, 4, 4))
    log_probs = log_softmax((REAL @ weights)[0, :, :-1], axis=-1)
    entropies = -np.sum(np.exp(log_probs) * log_probs, axis=-1)
    likelihood = SemiSupervised(consistency=1, confidence=0.6, distort=Augment(), soft_labels=True)
    (penalty,) = likelihood.compute_discriminator_penalties(create_linear_context(weights))
    expected = np.mean(entropies * (np.exp(log_probs.max(-1)) > 0.6))
    assert float(penalty[0]) == pytest.approx(expected, abs=1e-5)
