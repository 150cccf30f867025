import numpy as np
import pytest
from helpers.gans import CLASSES, VECTORS, create_mlp_gan
from scipy.special import softmax

from bayesgan_tf import models
from bayesgan_tf.models.calibration import TemperatureScaling


@pytest.mark.parametrize("overconfidence", [0.5, 1, 3])
def test_fit_recovers_the_true_probabilities(overconfidence):
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(4000, 5))
    labels = np.argmax(logits + random.gumbel(size=logits.shape), axis=1)
    scaling, predictions = TemperatureScaling(), softmax(overconfidence * logits, axis=1)
    scaling.fit_exponent(predictions, labels)
    np.testing.assert_allclose(scaling(predictions), softmax(logits, axis=1), atol=0.025)


def test_exponent_stays_moderate_if_no_prediction_is_wrong():
    scaling = TemperatureScaling()
    scaling.fit_exponent(np.tile([0.99, 0.01, 0], (50, 1)), np.zeros(50, int))
    assert 1 < float(scaling.exponent) < 1.5


def test_calibrate_is_idempotent_and_keeps_the_predicted_classes():
    gan = create_mlp_gan(models.SemiSupervised(), calibrated=True)
    before = gan.classify_batches([VECTORS]).probabilities
    labels = before.argmax(axis=1)
    gan.calibrate([VECTORS], labels)
    after = gan.classify_batches([VECTORS]).probabilities
    assert (after.argmax(axis=1) == labels).all() and (after.max(1) > before.max(1)).all()
    gan.calibrate([VECTORS], labels)
    np.testing.assert_array_equal(gan.classify_batches([VECTORS]).probabilities, after)
    with pytest.raises(ValueError, match="calibrated=True"):
        create_mlp_gan(models.SemiSupervised()).calibrate([VECTORS], CLASSES)
