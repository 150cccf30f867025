import numpy as np
import pytest

from bayesgan_tf import data


@pytest.mark.parametrize("seed", range(5))
def test_choose_labeled_is_balanced_seeded_and_nested(seed):
    labels = np.random.default_rng(seed).choice([-1, 0, 1, 2], 500, p=[0.4, 0.4, 0.1, 0.1])
    smaller, larger = (data.choose_labeled(labels, count, seed, balance=True) for count in (30, 60))
    assert np.bincount(labels[smaller]).tolist() == [10, 10, 10]
    assert set(smaller) < set(larger) and len(set(larger)) == 60
    assert set(smaller) != set(data.choose_labeled(labels, 30, seed + 1, balance=True))
    assert (
        sorted(data.choose_labeled(labels, 999, seed, balance=True))
        == np.flatnonzero(labels >= 0).tolist()
    )


@pytest.mark.parametrize(("count", "batch_size"), [(20, 8), (3, 8)])
def test_batches_depend_only_on_seed_and_step(count, batch_size):
    split = data.Split(np.arange(count)[:, None], np.arange(count), data.VectorCodec((1,)))

    def read_indices(seed, first_step, steps):
        dataset = data.create_training_batches(
            split, batch_size, seed, first_step, np.array([1, 2])
        )
        batches = list(dataset.take(steps).as_numpy_iterator())
        assert all((batch["labeled"][:, 0] == batch["labels"]).all() for batch in batches)
        assert all(set(batch["labels"]) == {1, 2} for batch in batches)
        return np.concatenate([batch["real"][:, 0] for batch in batches])

    uninterrupted = read_indices(0, 0, count)
    assert (np.sort(uninterrupted.reshape(-1, count)) == np.arange(count)).all()
    np.testing.assert_array_equal(read_indices(0, 2, count - 2), uninterrupted[2 * batch_size :])
    assert (read_indices(1, 0, count) != uninterrupted).any()


def test_autotuning_is_disabled():
    split = data.Split(np.arange(8)[:, None], np.arange(8), data.VectorCodec((1,)))
    assert data.create_training_batches(split, 4, seed=0).options().autotune.enabled is False


def test_each_independent_gan_reads_only_its_subset():
    split = data.Split(np.arange(100)[:, None], np.zeros(100, int), data.VectorCodec((1,)))
    subsets = data.choose_subsets(100, 3, 0.8, seed=0, labeled=(labeled := np.arange(10)))
    batches = list(data.create_training_batches(split, 8, 0, 0, labeled, subsets).take(10))
    real, with_labels = (np.hstack([b[key][:, 0] for b in batches]) for key in ("real", "labeled"))
    for index, subset in enumerate(subsets):
        assert sorted(real[index::3]) == sorted(subset) and len(subset) == 80
        assert set(with_labels[index::3]) == set(subset) & set(labeled)
    assert len({frozenset(subset) for subset in subsets}) == 3


def test_choose_labeled_balances_skewed_classes_until_one_is_exhausted():
    labels = np.repeat([0, 1], [950, 50])
    smaller, larger = (data.choose_labeled(labels, count, 0, balance=True) for count in (60, 600))
    assert np.bincount(labels[smaller]).tolist() == [30, 30]
    assert np.bincount(labels[larger]).tolist() == [550, 50]
    np.testing.assert_array_equal(larger[:60], smaller)


@pytest.mark.parametrize("seed", range(5))
def test_choose_labeled_keeps_the_class_proportions_by_default(seed):
    labels = np.random.default_rng(seed).permutation(np.repeat([0, 1, 2, -1], [949, 50, 1, 200]))
    smaller, larger = (data.choose_labeled(labels, count, seed) for count in (3, 600))
    assert np.bincount(labels[smaller]).tolist() == [1, 1, 1]
    np.testing.assert_allclose(np.bincount(labels[larger]), [569, 30, 1], atol=1)


@pytest.mark.parametrize("seed", range(3))
def test_calibration_rows_keep_the_proportions_and_are_in_no_batch(seed):
    labels = np.repeat([0, 1, 2, -1], [600, 198, 2, 100])
    chosen = data.choose_labeled(labels, None, seed, balance=True)
    labeled, held_out = data.split_calibration_rows(labels, chosen, 0.25, seed)
    assert sorted([*labeled, *held_out]) == list(range(800))
    np.testing.assert_allclose(np.bincount(labels[held_out]), [150, 50], atol=1)
    split = data.Split(np.float32(range(900))[:, None], labels, data.VectorCodec((1,), 0.0, 1.0))
    batch = next(iter(data.create_training_batches(split, 900, seed, 0, labeled, None, held_out)))
    assert set(np.ravel(batch["real"])) == set(range(900)) - set(held_out)
    assert not len(data.split_calibration_rows(labels, chosen[:300], 0.1, seed)[1])
