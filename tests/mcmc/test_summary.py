import arviz
import numpy as np
import pytest
import tensorflow as tf

from bayesgan_tf.mcmc.summary import summarize_draws


def test_matches_a_two_state_chain_and_arviz():
    random = np.random.default_rng(0)
    exit_probs = np.array([0.3, 0.1])
    regions = [random.random(100) < 0.75]
    for _ in range(1999):
        regions.append(regions[-1] ^ (random.random(100) < exit_probs[regions[-1].astype(int)]))
    regions = 5 * np.array(regions, int)
    draws = random.normal(regions)[..., None]
    summary = summarize_draws(draws, regions, 0, False)

    error = np.sqrt(0.75 * 0.25 * (2 - 0.4) / 0.4 / regions.size)
    np.testing.assert_allclose(summary.weights, [0.75, 0.25], atol=4 * error)
    np.testing.assert_allclose(summary.standard_errors, error, rtol=0.25)
    np.testing.assert_allclose(summary.exchange_rates, [[0.9, 0.1], [0.3, 0.7]], atol=0.01)
    np.testing.assert_allclose(summary.means, [[5], [0]], atol=0.02)
    assert summary.ess[0] == pytest.approx(arviz.ess(draws[..., 0].T, method="mean"), rel=0.05)
    assert summary.r_hat[0] == pytest.approx(arviz.rhat(draws[..., 0].T, method="split"), abs=1e-3)
    assert not summary.warnings


def test_each_failed_diagnostic_has_a_warning():
    regions = np.tile([0, 0, 1], (50, 1))
    draws = np.random.default_rng(0).normal(9 * regions)[..., None]
    text = str(summarize_draws(draws, regions, 3, True))
    for expected in [
        "never exchanged chains: 0 | 1",
        "num_modes was too small",
        "R-hat is",
        "3 traj",
    ]:
        assert expected in text


def test_tfp_cast_warning_is_filtered_only_during_the_call(caplog):
    logger = tf.get_logger()
    caplog.set_level("WARNING", logger.name)  # A command in another test may have raised it.
    logger.addHandler(caplog.handler)
    try:
        draws = np.random.default_rng(0).normal(size=(20, 2, 1))
        summarize_draws(draws, np.zeros([20, 2], int), 0, False)
        assert not caplog.records
        tf.cast(tf.constant(1j), tf.float64)
        assert "imaginary part" in caplog.text
    finally:
        logger.removeHandler(caplog.handler)
