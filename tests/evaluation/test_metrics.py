import numpy as np
import pytest

from bayesgan_tf.evaluation import metrics


def test_js_divergence_matches_known_values():
    random = np.random.default_rng(0)

    def draw_clusters(*centers):
        return random.normal(size=(2000, 5)) + random.choice(centers, (2000, 1))

    real = draw_clusters(-20, 20)
    assert metrics.compute_js_divergence(real, draw_clusters(-20, 20)) < 0.01
    assert metrics.compute_js_divergence(draw_clusters(0), draw_clusters(9)) == pytest.approx(
        np.log(2), abs=0.03
    )
    # Exact for (1/2, 1/2) against (1, 0). Smoothing only increases it.
    missing_mode_divergence = 0.75 * np.log(4 / 3)
    assert metrics.compute_js_divergence(real, draw_clusters(20)) > missing_mode_divergence
    assert (
        missing_mode_divergence
        < metrics.compute_js_divergence(real, np.full((100, 5), 20.0))
        <= np.log(2)
    )


def test_classification_scores_match_known_values():
    probabilities, labels = np.array([[0.9, 0.1]] * 2 + [[0.3, 0.7]] * 2), np.array([0, 0, 0, 1])
    assert metrics.compute_error_percent(probabilities, labels) == 25
    expected = -np.log(0.9 * 0.9 * 0.3 * 0.7) / 4
    assert metrics.compute_negative_log_likelihood(probabilities, labels) == pytest.approx(expected)
    assert metrics.compute_calibration_error(probabilities, labels) == pytest.approx(
        (0.1 + 0.2) / 2
    )


def draw_gaussian(mean, seed, row_count=2000):
    return np.random.default_rng(seed).normal(mean, size=(row_count, 5))


@pytest.mark.parametrize("value", [30, 1e4, -1e30])
@pytest.mark.parametrize("side", [0, 1], ids=["real", "generated"])
def test_js_divergence_changes_by_about_the_mass_of_one_outlier(side, value):
    for mean in 0, 1, 4:
        sets = [draw_gaussian(0, seed=0, row_count=500), draw_gaussian(mean, seed=1, row_count=500)]
        for rows in sets:
            rows *= [3, 2, 1, 1, 1]  # Gives the principal plane a definite orientation.
        expected = metrics.compute_js_divergence(*sets)
        sets[side][0] = value
        assert metrics.compute_js_divergence(*sets) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("is_standardized", [False, True])
@pytest.mark.parametrize("side", [0, 1], ids=["real", "generated"])
def test_disjoint_sets_with_one_outlier_have_the_maximum_js_divergence(side, is_standardized):
    sets = [draw_gaussian(0, seed=0), draw_gaussian(9, seed=1)]
    sets[side][0] = 1e4
    if is_standardized:
        sets = [(rows - sets[0].mean(axis=0)) / sets[0].std(axis=0) for rows in sets]
    assert metrics.compute_js_divergence(*sets) == pytest.approx(np.log(2), abs=0.005)


def test_js_divergence_is_accurate_when_an_outlier_has_shrunk_the_standardized_rows():
    real, generated = (draw_gaussian(0, 0) * [3, 2, 1, 1, 1], draw_gaussian([3, 0, 0, 0, 0], 1))
    expected = metrics.compute_js_divergence(real, generated)
    actual = metrics.compute_js_divergence(real / 1000, generated / 1000)
    assert expected > 0.2 and actual == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("real_offset", "generated_offset", "expected"),
    [
        (0, 1e4, 0.0749),  # Exact for (1, 0) against (0.8, 0.2).
        (1e4, 0, 0.0749),
        (0, np.inf, 0.0749),
        (1e4, 1e4, 0.0),
        (1e4, -1e4, 0.2 * np.log(2)),
    ],
)
def test_js_divergence_counts_distant_mass(real_offset, generated_offset, expected):
    real, generated = draw_gaussian(0, seed=0), draw_gaussian(0, seed=1)
    real[:400] += real_offset
    generated[:400] += generated_offset
    assert metrics.compute_js_divergence(real, generated) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("shape", [(2, 1), (2, 5), (3, 2), (50, 1)])
def test_js_divergence_of_degenerate_sets_is_in_range(shape):
    rows, constant = np.random.default_rng(0).normal(size=shape), np.zeros(shape)
    for sets in (rows, rows), (rows, constant), (constant, rows), (constant, constant):
        assert 0 <= metrics.compute_js_divergence(*sets) <= np.log(2) + 1e-9
