import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from scipy import special

from bayesgan_tf import BayesianNetwork

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(128, 3)).astype(np.float32)
Y = (X @ [1.0, -2.0, 0.5] + 0.3 * RANDOM.normal(size=128)).astype(np.float32)
LABELS = X.argmax(axis=-1)


def create_network(output_count=1, activation=None):
    return keras.Sequential([keras.Input([3]), layers.Dense(output_count, activation)])


def compute_exact_posterior(x, y, weights):
    """Returns a linear model's posterior moments and mean noise scale, by quadrature.

    Given the noise variance and the prior precision, the posterior is conjugate.
    """
    gram, moment, log_masses, moments = x.T * weights @ x, x.T * weights @ y, [], []
    for variance in np.geomspace(1e-3, 1, 120):
        for precision in np.geomspace(1e-2, 1e3, 40):
            covariance = np.linalg.inv(gram / variance + precision * np.eye(len(gram)))
            mean = covariance @ moment / variance
            residual = 0.04 + weights @ y**2 - mean @ moment
            log_mass = len(gram) * np.log(precision) + np.linalg.slogdet(covariance)[1]
            log_mass -= weights.sum() * np.log(variance) + residual / variance
            log_masses.append(log_mass / 2 + np.log(precision) - 0.1 * precision)
            moments.append((mean, covariance + np.outer(mean, mean), variance**0.5))
    masses = special.softmax(log_masses)
    mean, square, noise = (np.tensordot(masses, np.array(m), 1) for m in zip(*moments, strict=True))
    return mean, square - np.outer(mean, mean), noise


@pytest.mark.parametrize("temperature", [1.0, 0.25])
def test_draws_match_conjugate_linear_regression_only_at_temperature_1(temperature):
    x, weights = X @ [[1, 0.9, 0], [0, 0.4, 0], [0, 0, 1]], np.resize([1.0, 3.0], len(X))
    x, y = x - np.average(x, 0, weights), Y - np.average(Y, 0, weights)
    y /= np.average(y**2, 0, weights) ** 0.5
    mean, covariance, noise = compute_exact_posterior(x, y, weights)
    network = keras.Sequential([keras.Input([3]), layers.Dense(1, use_bias=False)])
    model = BayesianNetwork(network, "gaussian", 4, 128, temperature=temperature)
    model.fit(x, y, batch_size=16, epochs=400, sample_weight=weights, verbose=0)

    draws = model.draw_predictions(np.eye(3), 512, include_noise=False)[..., 0]
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    deviations = np.linalg.eigvalsh(np.cov(whitened)) ** 0.5
    assert np.abs(whitened.mean(axis=1)).max() < 0.3
    assert np.allclose(deviations, 1, atol=0.25) == (temperature == 1), deviations
    assert model.draw_predictions(np.zeros([1, 3]), 4000).std() == pytest.approx(noise, rel=0.06)


@pytest.fixture(scope="module")
def regression():
    """A model with stateful layers, fitted to a target that is far from standardized."""
    keras.utils.set_random_seed(0)
    normalization = layers.Normalization()
    normalization.adapt(100 * X + 50)
    hidden = layers.Dense(8), layers.BatchNormalization(momentum=0.9), layers.Dropout(0.01)
    model = BayesianNetwork(
        keras.Sequential([normalization, *hidden, layers.Dense(1)]), "gaussian", 2, 16
    )
    history = model.fit(
        100 * X + 50, 1e4 * Y + 1e6, epochs=200, validation_split=0.25, validation_freq=100,
        verbose=0,
    )  # fmt: skip
    return model, 100 * X + 50, 1e4 * Y + 1e6, history.history


def test_unstandardized_target_is_predicted_in_its_own_units(regression):
    model, x, y, history = regression
    loss, rmse = model.evaluate(x[96:], y[96:])
    assert rmse < 5e3 and history["val_rmse"][-1] == rmse and history["val_loss"][-1] == loss
    assert loss == pytest.approx(-model.compute_log_densities(x[96:], y[96:]).mean())
    draws = model.draw_predictions(x, 400)
    assert draws.shape == (400, 128, 1)
    np.testing.assert_allclose(draws.mean(axis=0), model.predict(x), atol=1500)
    low, high = np.quantile(draws[..., 0], [0.05, 0.95], axis=0)
    assert np.mean((low < y) & (y < high)) > 0.85


def test_prediction_is_independent_of_the_batch(regression):
    model, x, *_ = regression
    np.testing.assert_allclose(model.predict(x[5:6]), model.predict(x)[5:6], rtol=1e-6)
    np.testing.assert_allclose(model(x[:2]), model.predict(x[:2]), rtol=1e-6)
    np.testing.assert_allclose(
        model.draw_predictions(x, 9, batch_size=50), model.draw_predictions(x, 9), rtol=1e-6
    )


def test_keras_file_gives_the_same_predictions(regression, tmp_path):
    model, x, *_ = regression
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded.predict(x), model.predict(x))
    np.testing.assert_array_equal(loaded.draw_predictions(x, 50), model.draw_predictions(x, 50))
    assert int(loaded.step) == int(model.step) == 400


def test_preconditioner_is_constant_after_the_warmup():
    model, states = BayesianNetwork(create_network(), "gaussian", 2), []

    def record_state(epoch, logs):
        state = model.posterior.members.results.inner_results.preconditioner_state
        states.append(np.concatenate([np.ravel(leaf) for leaf in tf.nest.flatten(state)]))

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=record_state)]
    for _ in range(2):  # Each fit has its own warm-up.
        states.clear()
        model.fit(X, Y, epochs=10, batch_size=13, callbacks=callbacks, verbose=0)
        is_final = [np.array_equal(state, states[-1]) for state in states]
        assert is_final[:5] == [False] * 5 and all(is_final[6:])
    assert int(model.step) == 200 and int(model.posterior.count_networks()) == 64


def test_categorical_network_with_softmax_and_named_inputs(tmp_path):
    inputs = {"first": keras.Input([1], name="first"), "rest": keras.Input([2], name="rest")}
    outputs = layers.Dense(3, "softmax")(layers.Concatenate()(list(inputs.values())))
    model = BayesianNetwork(keras.Model(inputs, outputs), "categorical", 2)
    x = {"first": X[:, :1], "rest": X[:, 1:]}
    dataset = tf.data.Dataset.from_tensor_slices((x, LABELS)).batch(50)
    model.fit(dataset, epochs=100, batch_size=16, verbose=0)
    scores = model.evaluate(x, np.eye(3)[LABELS], return_dict=True)
    assert scores["accuracy"] > 0.95 and scores["loss"] < 0.25  # Two softmaxes give at least 0.55.
    draws = model.draw_predictions(x, 2000)
    assert (draws.sum(axis=-1) == 1).all()
    np.testing.assert_allclose(draws.mean(axis=0), model.predict(x), atol=0.06)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded.predict(x), model.predict(x))


def test_wide_network_does_not_collapse_to_a_constant():
    hidden = layers.Dense(160, "relu"), layers.Dense(160, "relu")
    model = BayesianNetwork(keras.Sequential([*hidden, layers.Dense(3)]), "categorical", 1)
    model.fit(X, LABELS, epochs=50, batch_size=16, verbose=0)
    loss, accuracy = model.evaluate(X, LABELS)
    assert loss < 0.5 and accuracy > 0.9


def test_two_replicas_match_one_device(mirrored):
    single = BayesianNetwork(create_network(), "gaussian", 2)
    with mirrored.scope():
        double = BayesianNetwork(create_network(), "gaussian", 2)
    double.set_weights(single.get_weights())
    for model in single, double:
        model.fit(X[:125], Y[:125], epochs=8, batch_size=25, verbose=0)
    np.testing.assert_allclose(double.predict(X), single.predict(X), atol=0.01)
    assert double.evaluate(X, Y) == pytest.approx(single.evaluate(X, Y), rel=0.01)
    for variable in double.get_state_variables().values():
        np.testing.assert_array_equal(*mirrored.experimental_local_results(variable.value))


def test_divergence_raises_and_leaves_no_draws():
    network = keras.Sequential([keras.Input([3]), layers.Dense(1, "exponential")])
    model = BayesianNetwork(network, "gaussian", 1)
    with pytest.warns(match="Standardize x"), pytest.raises(FloatingPointError, match="diverged"):
        model.fit(1e4 * X, Y, epochs=2, verbose=0)
    with pytest.raises(ValueError, match="Call fit first"):
        model.draw_predictions(X, 1)


def test_finite_chains_far_from_the_posterior_give_a_warning():
    model = BayesianNetwork(create_network(), "bernoulli", 1, temperature=1e9)
    with pytest.warns(RuntimeWarning, match="diverged or not converged"):
        model.fit(X, RANDOM.random(128) < 0.5, epochs=1, verbose=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": X[:, :2]}, r"rows of shape \(3,\)"),
        ({"x": np.where(X[7, 1] == X, np.nan, X)}, "x holds NaN .* row 7"),
        ({"x": X.astype(str)}, "numeric array"),
        ({"y": None}, "y is required"),
        ({"y": LABELS[1:]}, "128 rows, but y has 127"),
        ({"y": LABELS + 1}, "from 0 to 2, but it has 3"),
        ({"y": np.ones([128, 3])}, "sum to 1"),
        ({"sample_weight": -np.ones(128)}, "negative"),
        ({"sample_weight": np.zeros(128)}, "weight 0"),
        ({"batch_size": 0}, "batch_size"),
        ({"shuffle": False}, "shuffle"),
        ({"validation_data": (X, LABELS - 1)}, "from 0 to 2"),
        ({"y": np.ones([128, 2])}, "3 outputs"),
    ],
)
def test_invalid_input_is_rejected_before_the_first_step(arguments, message):
    model = BayesianNetwork(create_network(3), "categorical", 1)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"x": X, "y": LABELS} | arguments)
    assert int(model.step) == 0


@pytest.mark.parametrize(
    ("output_count", "activation", "likelihood", "message"),
    [
        (1, None, "poisson", "likelihood must be one of"),
        (1, None, "categorical", 'Use "bernoulli"'),
        (3, "sigmoid", "categorical", "sigmoid"),
        (3, "softmax", "bernoulli", "softmax"),
    ],
)
def test_unsuitable_likelihood_is_rejected(output_count, activation, likelihood, message):
    with pytest.raises(ValueError, match=message):
        BayesianNetwork(create_network(output_count, activation), likelihood)
