import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from helpers.mcmc import compute_mode_fractions, compute_trimodal_log_prob

import bayesgan_tf
from bayesgan_tf.mcmc import Samples

tfb, tfd = tfp.bijectors, tfp.distributions


def test_control_without_cross_mode_moves_the_weights_are_wrong_and_it_warns():
    with pytest.warns(UserWarning) as caught:
        draws, _ = bayesgan_tf.sample(
            compute_trimodal_log_prob, tf.zeros([30, 2]), 200, 200, cross_mode_prob=0.0,
            progress=False, jit_compile=False,
        )  # fmt: skip
    np.testing.assert_allclose(compute_mode_fractions(draws), 1 / 3, atol=0.1)
    assert any("never exchanged chains" in str(warning.message) for warning in caught)


def test_samples_a_joint_distribution_and_converts_to_arviz(capsys):
    @tfd.JointDistributionCoroutineAutoBatched
    def model():
        rate = yield tfd.Gamma(2.0, 1.0, name="rate")
        root = yield tfd.Normal([0.0, 0.0], 3.0, name="root")
        yield tfd.Poisson(rate, name="count")
        yield tfd.Normal(root[0] ** 2, 0.5, name="square")

    pinned = model.experimental_pin(count=6.0, square=9.0)
    samples = bayesgan_tf.sample(
        pinned.unnormalized_log_prob,
        pinned.sample_unpinned(32, seed=[0, 0]),
        450,
        300,
        bijector=pinned.experimental_default_event_space_bijector(),
    )
    draws, summary = samples
    # The rate's posterior is Gamma(8, 2).
    np.testing.assert_allclose([draws.rate.mean(), draws.rate.var()], [4, 2], rtol=0.06)
    assert np.all(np.abs(summary.weights - 0.5) < 0.02) and not summary.warnings
    np.testing.assert_allclose(np.sort(summary.means[:, 1]), [-3, 3], atol=0.05)
    assert "Largest R-hat 1.00" in capsys.readouterr().out
    assert samples.to_arviz().posterior["root"].shape == (32, 450, 2)


def test_too_few_regions_warn_and_a_dict_state_is_constrained():
    def target(scale, location):
        return compute_trimodal_log_prob(location) + 7 * tf.math.log(scale) - 2 * scale

    with pytest.warns(UserWarning, match="num_modes was too small"):
        draws, _ = bayesgan_tf.sample(
            target,
            {"scale": tf.ones(32), "location": tf.zeros([32, 2])},
            100,
            100,
            bijector={"scale": tfb.Exp(), "location": tfb.Identity()},
            num_modes=2,
            progress=False,
            jit_compile=False,
        )
    assert draws["location"].shape == (100, 32, 2)
    assert draws["scale"].mean() == pytest.approx(4, abs=0.15)  # Gamma(8, 2).


@pytest.mark.parametrize(
    ("structure", "expected"),
    [
        (None, {"x"}),
        ([None], {"x"}),
        ([None, None], {"x0", "x1"}),
        ({"mean": None, "layer": [None, {"bias": None}]}, {"mean", "layer.0", "layer.1.bias"}),
    ],
)
def test_arviz_variables_are_named_by_path(structure, expected):
    draws = tf.nest.map_structure(lambda _: np.zeros([10, 2]), structure)
    assert set(Samples(draws, summary=None).to_arviz().posterior.data_vars) == expected


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (lambda x: tf.math.log(x[:, 0] - 1), "inside the support"),
        (lambda x: x[0], "for each chain"),
    ],
    ids=["start", "shape"],
)
def test_invalid_start_or_target_raises(target, message):
    with pytest.raises(ValueError, match=message):
        bayesgan_tf.sample(target, tf.zeros([3, 2]))
