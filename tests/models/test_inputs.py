import numpy as np
import pytest

from bayesgan_tf import BayesianGAN, DiscriminatorEnsemble, models


def create_classifier(shape):
    ensemble = DiscriminatorEnsemble(*models.mlp_discriminator(shape, 3, [4]), num_members=1)
    return BayesianGAN(None, ensemble, models.SemiSupervised(), num_draws=1)


@pytest.mark.parametrize("shape", [(5,), (2, 2, 1)])
def test_result_depends_on_neither_the_dtype_nor_the_batch(shape):
    gan, random = create_classifier(shape), np.random.default_rng(0)
    x = random.integers(0, 128, (12, *shape))
    expected = gan(np.float32(x if len(shape) == 1 else x / 127.5 - 1)).numpy()
    for dtype in np.uint8, np.int8, np.uint16, np.int32, np.int64:
        rows = random.permutation(12)[: random.integers(1, 12)]
        np.testing.assert_allclose(gan(x[rows].astype(dtype)), expected[rows], atol=1e-5)


@pytest.mark.parametrize("value", [np.float32(200), np.int32(1000), np.int32(-1)])
def test_pixels_of_an_unknown_range_are_rejected(value):
    with pytest.raises(ValueError, match="Images must be integers in"):
        create_classifier((2, 2, 1)).predict(np.full((1, 2, 2, 1), value))
