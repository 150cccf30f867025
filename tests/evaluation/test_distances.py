import sys

import numpy as np
import pytest

from bayesgan_tf.evaluation import distances
from bayesgan_tf.evaluation.tfgan import load_classifier_metrics


@pytest.mark.parametrize("sizes", [(20, 25), (10, 900), (900, 10), (60, 70), (700, 900)])
def test_fid_matches_tfgan(sizes):
    random = np.random.default_rng(sum(sizes))
    sets = [(random.normal(size=(n, 40)) + 0.3) @ random.normal(size=(40, 40)) for n in sizes]
    expected = load_classifier_metrics().frechet_classifier_distance_from_activations(*sets)
    assert distances.compute_fid(*sets) == pytest.approx(float(expected), rel=1e-5)


def test_fid_and_is_match_known_values_without_importing_tfgan():
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 20_000, 4))
    assert distances.compute_fid(first, 2 * second + 1) == pytest.approx(4 + 4, abs=0.2)
    sorted_logits = 50.0 * np.repeat(np.eye(5), 2000, axis=0)
    np.testing.assert_allclose(distances.compute_inception_scores(sorted_logits), [5, 5], rtol=0.01)
    assert not [name for name in sys.modules if name.startswith("tensorflow_gan")]


@pytest.mark.parametrize("count", [40, 3000])
def test_kid_is_independent_of_row_order_and_count(count):
    points = np.repeat([[0.0], [1.0]], 1500, axis=0)
    assert abs(distances.compute_kid(points, points[:: -3000 // count])) < 0.1
    # With k(x, y) = (xy + 1)^3, that is 2.75 + 1 - 2.
    assert distances.compute_kid(points, np.zeros((count, 1))) == pytest.approx(1.75, abs=0.05)


def test_recall_detects_missing_mode_and_precision_detects_spurious_mode():
    random = np.random.default_rng(0)
    bimodal = random.normal(size=(1500, 2)) + 50 * (np.arange(1500) % 2)[:, None]
    unimodal = random.normal(size=(1500, 2))
    np.testing.assert_allclose(
        distances.compute_precision_and_recall(bimodal, unimodal), [1, 0.5], atol=0.04
    )
    np.testing.assert_allclose(
        distances.compute_precision_and_recall(unimodal, bimodal), [0.5, 1], atol=0.04
    )


@pytest.mark.parametrize("outlier_count", [1, 3, 20])
def test_outliers_do_not_cover_a_disjoint_set(outlier_count):
    first, second = np.random.default_rng(0).normal(size=(2, 2000, 5)).astype(np.float32)
    second += 9
    first[:outlier_count] = 1e4
    assert distances.compute_precision_and_recall(first, second) == (0, 0)
    assert distances.compute_precision_and_recall(second, first) == (0, 0)


def test_distant_minority_mode_keeps_its_own_radii():
    sets = np.random.default_rng(0).normal(size=(2, 2000, 2))
    sets[:, :300] = 100 * sets[:, :300] + 1e4
    np.testing.assert_allclose(distances.compute_precision_and_recall(*sets), 1, atol=0.04)
