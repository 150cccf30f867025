import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from bayesgan_tf.models.observations import Bernoulli, Gaussian
from bayesgan_tf.models.supervised_data import Rows

OUTPUTS = np.random.default_rng(0).normal(size=(1, 5, 2)).astype(np.float32)


@pytest.mark.parametrize("output_range", ["unbounded", "unit_interval"])
def test_bernoulli_takes_logits_or_probabilities(output_range):
    probabilities, y = special.expit(OUTPUTS), np.eye(5, 2, dtype=np.float32)
    outputs = tf.constant(OUTPUTS if output_range == "unbounded" else probabilities)
    model = Bernoulli(2, output_range)
    expected = stats.bernoulli.logpmf(y, probabilities).sum(axis=-1)
    np.testing.assert_allclose(model.compute_log_prob(outputs, None, y), expected, rtol=1e-5)
    draws = model.draw_targets(tf.repeat(outputs, 4000, axis=0), None, [0, 0])
    np.testing.assert_allclose(np.mean(draws, axis=0), probabilities[0], atol=0.03)
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.read_targets(2 * y - 1)


@pytest.mark.parametrize("output_range", ["unbounded", "bounded"])
def test_gaussian_standardizes_only_an_unbounded_network(output_range):
    y = np.float32([[1, 10], [2, 30], [3, 20], [4, 0], [5, 50]])
    model = Gaussian(2, output_range)
    model.adapt_to_rows(Rows(None, y, np.ones(5)), is_first_fit=True)
    mean = y.mean(0) + y.std(0) * OUTPUTS if output_range == "unbounded" else OUTPUTS
    expected = stats.norm.logpdf(y, mean, 0.5 * y.std(0)).sum(axis=-1)
    np.testing.assert_allclose(model.compute_mean(tf.constant(OUTPUTS)), mean, rtol=1e-5)
    log_probs = model.compute_log_prob(tf.constant(OUTPUTS), 0.5, y)
    np.testing.assert_allclose(log_probs, expected, rtol=1e-5)
