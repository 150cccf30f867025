import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from helpers.mcmc import compute_normal_log_prob, run_chain
from scipy import stats

from bayesgan_tf import SGFHMCKernel, SGHMCKernel
from bayesgan_tf.mcmc import Anneal

CHAIN_COUNT, ROW_COUNT, BATCH_SIZE, PRIOR_VARIANCE = 200, 400, 50, 0.01


def compute_regression_z_scores(step_size=2e-7, **settings):
    """Samples a linear regression from minibatches. Returns its moments' z-scores.

    The draws are whitened by the exact posterior, so they should have mean 0 and covariance I.
    """
    random = np.random.default_rng(0)
    x = random.normal(size=(ROW_COUNT, 3)) @ [[1, 0.8, 0], [0, 0.6, 0], [0, 0, 2]]
    y = x @ [0.5, -0.3, 0.2] + random.normal(size=ROW_COUNT)
    covariance = np.linalg.inv(x.T @ x + np.eye(3) / PRIOR_VARIANCE)
    mean = covariance @ x.T @ y

    def estimate_log_likelihood(weights, seed):
        rows = tf.random.stateless_uniform([CHAIN_COUNT, BATCH_SIZE], seed, 0, ROW_COUNT, tf.int32)
        residuals = tf.gather(y, rows) - tf.linalg.matvec(tf.gather(x, rows), weights)
        return -0.5 * ROW_COUNT * tf.reduce_mean(tf.square(residuals), axis=-1)

    schedule = Anneal(10 * step_size, step_size, begin=2000, until=3000)  # For a short burn-in.
    kernel = SGHMCKernel(
        estimate_log_likelihood, schedule, 0.05, prior_variance=PRIOR_VARIANCE, **settings
    )
    draws = run_chain(
        kernel, tf.zeros([CHAIN_COUNT, 3], tf.float64), 3000, num_burnin_steps=5000
    ).numpy()
    whitened = (draws - mean) @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    second_moments = np.einsum("tci,tcj->cij", whitened, whitened) / len(whitened) - np.eye(3)
    errors = np.hstack([whitened.mean(0), second_moments.reshape(CHAIN_COUNT, -1)])
    return np.abs(errors.mean(0)) / stats.sem(errors)


@pytest.mark.parametrize("settings", [{}, {"step_size": 1e-5, "precondition": True}], ids=str)
def test_recovers_a_known_posterior_from_minibatches(settings):
    assert compute_regression_z_scores(**settings).max() < 4


@pytest.mark.parametrize("temperature", [0.5, 2.0])
def test_control_wrong_noise_scale_fails(temperature):
    assert compute_regression_z_scores(temperature=temperature).max() > 8


def test_step_at_temperature_0_matches_algorithm_1():
    kernel = SGHMCKernel(
        compute_normal_log_prob, 0.1, friction=0.25, temperature=0, prior_variance=2.0
    )
    start = tf.constant(2.0)
    results = kernel.bootstrap_results(start)._replace(momentum=tf.constant([1.0]))
    state, _ = kernel.one_step(start, results)
    assert float(state) == pytest.approx(2 + 0.75 * 1 + 0.1 * (-2 - 2 / 2))


def test_temperature_follows_its_schedule():
    kernel = SGHMCKernel(
        compute_normal_log_prob, 0.02, temperature=Anneal(4.0, 0.25, until=400, begin=300)
    )
    draws, temperatures = run_chain(
        kernel, tf.zeros(4000), 700, trace_fn=lambda _, results: results.temperature
    )
    np.testing.assert_allclose(temperatures.numpy()[[0, 300, 350, 699]], [4, 4, 1, 0.25], 1e-5)
    np.testing.assert_allclose(draws.numpy()[[299, 699]].var(1), [4, 0.25], rtol=0.1)


def test_chain_count_may_be_known_only_at_run_time():
    kernel = SGHMCKernel(compute_normal_log_prob, 0.1, precondition=True)

    @tf.function(input_signature=[tf.TensorSpec([None])], autograph=False)
    def sample_chain(start):
        return tfp.mcmc.sample_chain(5, start, kernel=kernel, trace_fn=None, seed=[1, 2])

    np.testing.assert_allclose(
        sample_chain(tf.ones(3)), run_chain(kernel, tf.ones(3), 5), atol=1e-6
    )


@pytest.mark.parametrize("kernel_class", [SGHMCKernel, SGFHMCKernel])
class TestContract:
    @pytest.mark.parametrize("jit_compile", [False, True])
    def test_samples_a_list_of_parts(self, kernel_class, jit_compile):
        def target(scalar, matrix):
            return compute_normal_log_prob(scalar - 3) + tf.reduce_sum(
                compute_normal_log_prob(matrix / 2), [1, 2]
            )

        start = [tf.zeros(20), tf.zeros([20, 2, 3])]
        kernel = kernel_class(target, 0.05)
        scalar, matrix = run_chain(kernel, start, 1000, 200, jit_compile)
        assert matrix.shape == (1000, 20, 2, 3)
        assert np.mean(scalar) == pytest.approx(3, abs=0.1)
        assert np.std(matrix) == pytest.approx(2, abs=0.1)

    def test_nested_dict_state_takes_the_same_steps_as_a_list(self, kernel_class):
        def list_target(bias, kernel, scale, seed):
            shift = tf.random.stateless_normal([], seed)
            return -tf.reduce_sum((kernel - shift) ** 2, -1) - 2 * bias**2 - 3 * scale**2

        def dict_target(seed, scale, layer):
            return list_target(*layer, scale, seed)

        parts = [tf.ones(2), tf.ones([2, 3]), tf.zeros(2)]
        expected = run_chain(kernel_class(list_target, 0.1), parts, 5)
        draws = run_chain(
            kernel_class(dict_target, 0.1), {"scale": parts[2], "layer": parts[:2]}, 5
        )
        tf.nest.map_structure(
            np.testing.assert_array_equal, [*draws["layer"], draws["scale"]], expected
        )

    def test_returns_auxiliary_outputs_under_default_tracing(self, kernel_class):
        kernel = kernel_class(lambda x: (compute_normal_log_prob(x), {"twice": 2 * x}), 0.1)
        draws, results = run_chain(kernel, tf.ones(2), 5, trace_fn=lambda _, results: results)
        aux = getattr(results, "inner_results", results).aux
        np.testing.assert_allclose(aux["twice"][1:], 2 * draws[:-1])

    def test_copy_takes_the_same_steps(self, kernel_class):
        kernel = kernel_class(compute_normal_log_prob, 0.1, friction=0.3, precondition=True)
        kernels = kernel, kernel.copy(), kernel.copy(friction=0.9)
        draws = [run_chain(item, tf.ones(2), 5) for item in kernels]
        np.testing.assert_array_equal(draws[0], draws[1])
        assert not np.allclose(draws[0], draws[2])

    def test_nests_in_a_transformed_kernel(self, kernel_class):
        target = tfp.distributions.LogNormal(1.0, 0.5).log_prob
        kernel = tfp.mcmc.TransformedTransitionKernel(
            kernel_class(target, 0.01), tfp.bijectors.Exp()
        )
        draws = np.log(run_chain(kernel, tf.ones(20), 1000, num_burnin_steps=200))
        np.testing.assert_allclose([draws.mean(), draws.std()], [1, 0.5], atol=0.04)

    @pytest.mark.parametrize(
        ("target", "message"),
        [(lambda x: x[0], "one value for each chain"), (lambda x: tf.zeros(3), "no gradient")],
    )
    def test_invalid_target_raises(self, kernel_class, target, message):
        with pytest.raises(ValueError, match=message):
            kernel_class(target, 0.1).bootstrap_results(tf.zeros([3, 2]))

    @pytest.mark.parametrize("name", ["friction", "temperature", "prior_variance"])
    def test_negative_setting_raises(self, kernel_class, name):
        with pytest.raises(ValueError, match=name):
            kernel_class(compute_normal_log_prob, 0.1, **{name: -1.0})
