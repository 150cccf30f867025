import numpy as np
import pytest
import tensorflow_datasets as tfds

from bayesgan_tf import data
from bayesgan_tf.data import datasets


@pytest.mark.parametrize("shape", [(1000, 3), (1000, 6, 6, 3)])
def test_fingerprint_covers_every_row_and_label_but_not_the_path(tmp_path, monkeypatch, shape):
    def compute_fingerprint(x, y, name="data.npz"):
        np.savez(tmp_path / name, x=x, y=y)
        return data.load_data(str(tmp_path / name)).train.fingerprint

    x, y = np.random.default_rng(0).random(shape), np.arange(1000) % 3
    original = compute_fingerprint(x, y)
    monkeypatch.setattr(datasets, "CHUNK_BYTES", 1000)
    assert compute_fingerprint(x, y, "moved.npz") == original
    edited_x, edited_y = x.copy(), y.copy()
    edited_x[1], edited_y[1] = 0.5, 0
    assert compute_fingerprint(edited_x, y) != original
    assert compute_fingerprint(x, edited_y) != original
    assert compute_fingerprint(x * 128, y) != original


def test_imagenet_variants_select_the_same_classes():
    full, resized = (
        tfds.builder(name).info.features["label"].names
        for name in ("imagenet2012", "imagenet_resized/64x64")
    )
    assert full != resized
    for names in full, resized:
        assert sorted(names[index] for index in datasets.choose_classes(names, 20)) == full[::50]
