import pytest
import tensorflow as tf
from scipy import stats

from bayesgan_tf.mcmc.noise import convert_bits_to_normal, draw_random_bits


def test_noise_is_standard_normal():
    bits = draw_random_bits(tf.zeros([3, 33333]), tf.constant([0, 1]))
    noise = convert_bits_to_normal(bits, tf.float32).numpy().ravel()
    assert stats.kstest(noise, "norm").pvalue > 0.01
    all_values = convert_bits_to_normal(tf.range(-(2**15), 2**15), tf.float32).numpy()
    assert all_values.mean() == pytest.approx(0, abs=1e-6)
    assert all_values.var() == pytest.approx(1, abs=1e-4)
