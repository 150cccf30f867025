import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers.gans import CLASSES, FEW_LABELS, VECTORS, create_mlp_gan

from bayesgan_tf import BayesianGAN, DiscriminatorEnsemble, models


def create_dataset(*arrays):
    return tf.data.Dataset.from_tensor_slices(arrays).batch(50)


@pytest.fixture(scope="module")
def classifier():
    return create_mlp_gan(models.SemiSupervised())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": VECTORS[:, :2]}, "examples of shape"),
        ({"x": VECTORS * np.nan}, "NaN"),
        ({"x": iter([VECTORS])}, "array or a tf.data.Dataset"),
        ({"y": CLASSES + 1}, "from 0 to 2"),
        ({"y": None}, "needs labels"),
        ({"x": create_dataset(VECTORS, CLASSES + 1), "y": None}, "from 0 to 2"),
        ({"x": create_dataset(VECTORS, CLASSES + 0.5), "y": None}, "from 0 to 2"),
        ({"x": create_dataset(VECTORS * np.nan, CLASSES), "y": None}, "NaN"),
        ({"x": create_dataset(VECTORS, CLASSES).repeat(), "y": None}, "Pass num_examples"),
        ({"x": create_dataset(VECTORS, CLASSES)}, "y has no effect"),
        ({"sample_weight": np.ones(3)}, "sample_weight must hold 300"),
        ({"sample_weight": -np.ones(300)}, "none of them negative"),
        ({"sample_weight": FEW_LABELS < 0}, "weight 0"),
        ({"class_weight": {3: 2.0}}, "class_weight has the keys"),
        ({"validation_data": (VECTORS[:, :2], CLASSES)}, "the validation data is"),
        ({"validation_data": (VECTORS, CLASSES + 1)}, "from 0 to 2"),
        ({"validation_split": 0.2}, "no row of the validation data"),
        ({"validation_split": 1.5}, "validation_split must be"),
        ({"validation_freq": 0}, "validation_freq must be"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"callbacks": [keras.callbacks.ReduceLROnPlateau()]}, "needs an optimizer"),
        ({"sample_weights": np.ones(300)}, "sample_weights"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_argument_is_rejected_before_the_first_step(classifier, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        classifier.fit(**{"x": VECTORS, "y": FEW_LABELS, "verbose": 0} | arguments)
    assert int(classifier.step) == 0 and classifier.num_examples is None


def test_invalid_label_late_in_an_endless_dataset_stops_training():
    gan = create_linear_classifier(num_examples=40)
    labels = np.arange(40) // 15
    dataset = tf.data.Dataset.from_tensor_slices((np.ones((40, 1)), labels)).batch(1).repeat()
    with pytest.raises(tf.errors.InvalidArgumentError, match="from 0 to 1"):
        gan.fit(dataset, steps_per_epoch=40, shuffle=False, verbose=0)


def create_linear_classifier(**settings):
    network = keras.Sequential([keras.Input([1]), keras.layers.Dense(3)])
    sampler = models.Sampler(2e-2, temperature=0, prior_variance=None, memory=1)
    ensemble = DiscriminatorEnsemble(network, num_members=1, sampler=sampler, spread=0)
    return BayesianGAN(None, ensemble, models.SemiSupervised(), **settings)


@pytest.mark.parametrize("as_dataset", [False, True])
def test_sample_and_class_weights_multiply_the_class_odds(as_dataset):
    x, y = np.zeros((50, 1)), np.arange(50) % 2
    arguments = {"x": x, "y": y, "sample_weight": 7.0 * (1 + y), "batch_size": 50}
    if as_dataset:
        arguments = {"x": create_dataset(x, y, arguments["sample_weight"])}
    gan = create_linear_classifier()
    gan.fit(**arguments, class_weight={1: 2.0}, epochs=100, shuffle=False, verbose=0)
    assert gan.num_examples == 50
    np.testing.assert_allclose(gan(x[:1]), [[0.2, 0.8]], atol=0.01)
    assert gan.evaluate(x, y, sample_weight=1 + 2.0 * y, verbose=0) == pytest.approx(25)


def test_generators_learn_the_weighted_distribution():
    random, gan = np.random.default_rng(0), create_mlp_gan(models.NonSaturating(penalty=0.1))
    is_kept = np.arange(640) % 2
    x = random.normal(np.where(is_kept[:, None], [2, -1, 0], [-2, 1, 0]), 0.5)
    gan.compile(steps_per_execution=10)
    gan.fit(x, sample_weight=is_kept, batch_size=64, epochs=100, verbose=0)
    np.testing.assert_allclose(gan.generate(2000).mean(0), [2, -1, 0], atol=0.3)
