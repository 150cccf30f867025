import subprocess
import sys

import numpy as np
import pytest

from bayesgan_tf import data
from bayesgan_tf.data import arrays, npz

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 10, 10, 3), np.uint8)


def read_pixels(split):
    return split.codec.decode_rows(split.read_evenly_spaced(len(split)))


def load_npz(directory, image_size=None, **contents):
    np.savez_compressed(directory / "data.npz", **contents)
    return data.load_data(str(directory / "data.npz"), image_size)


@pytest.mark.parametrize(
    "x",
    [
        IMAGES,
        IMAGES / 255,
        np.float32(IMAGES / 127.5 - 1),
        IMAGES.astype(float),
        IMAGES.astype(">i4"),
        np.asfortranarray(IMAGES),
        np.moveaxis(IMAGES, 3, 1),
    ],
    ids=lambda x: f"{x.dtype}-{x.shape}",
)
def test_dtype_range_and_layout_do_not_change_pixels(tmp_path, x):
    np.save(tmp_path / "x.npy", x)
    np.testing.assert_array_equal(
        read_pixels(data.load_data(str(tmp_path / "x.npy")).train), IMAGES
    )


def test_grayscale_images_get_a_channel_axis_and_are_resized(tmp_path):
    assert load_npz(tmp_path, x=IMAGES[..., 0]).shape == (10, 10, 1)
    assert load_npz(tmp_path, 4, x=IMAGES[..., 0]).shape == (4, 4, 1)


def test_test_split_uses_the_training_pixel_range(tmp_path):
    bright = np.maximum(IMAGES, 128)
    loaded = load_npz(tmp_path, x=IMAGES / 127.5 - 1, x_test=bright / 127.5 - 1)
    np.testing.assert_array_equal(read_pixels(loaded.test), bright)


def test_vectors_are_standardized_and_round_trip(tmp_path):
    x = np.random.default_rng(0).normal([1e6, 0, 0.1], [1, 1e-4, 0], (50, 3))
    train = load_npz(tmp_path, x=x).train
    np.testing.assert_allclose(train.read_evenly_spaced(50).std(0), [1, 1, 0], atol=1e-5)
    np.testing.assert_allclose(train.codec.decode_rows(train.read_evenly_spaced(50)), x, 1e-6)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([10, 2, -1, 2, 10, 10], ("2", "10")),
        ([[1.0], [0], [-1], [0], [1], [1]], ("0", "1")),
        (["dog", "cat", "-1", "cat", "dog", "dog"], ("cat", "dog")),
    ],
)
def test_labels_become_class_indices(tmp_path, y, classes):
    loaded = load_npz(tmp_path, x=IMAGES, y=y, x_test=IMAGES[:1], y_test=y[:1])
    assert loaded.classes == classes
    assert loaded.train.labels.tolist() == [1, 0, -1, 0, 1, 1]
    assert loaded.test.labels.tolist() == [1]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"images": IMAGES}, "must hold x"),
        ({"x": IMAGES[:0]}, "must hold numbers"),
        ({"x": np.array([{}, {}])}, "Cannot read"),
        ({"x": IMAGES * np.nan}, "NaN"),
        ({"x": IMAGES / 50 - 2}, "ambiguous"),
        ({"x": np.zeros((2, 8, 8, 8))}, "no axis of 1 to 4"),
        ({"x": np.zeros((2, 3, 8, 4))}, "which axis is channels"),
        ({"x": IMAGES[0]}, "looks like one image"),
        ({"x": IMAGES, "y": [0, 1]}, "one label for each of 6"),
        ({"x": IMAGES, "y": np.full(6, 0.5)}, "whole numbers"),
        ({"x": IMAGES / 255, "x_test": IMAGES / 1}, "one pixel range"),
        ({"x": IMAGES % 2, "x_test": IMAGES}, "one pixel range"),
        ({"x": IMAGES, "x_test": IMAGES * np.uint16(4)}, r"x_test has values .* \[0, 255\]"),
        ({"x": IMAGES, "x_test": IMAGES[:, :5]}, "x_test has"),
        ({"x": IMAGES, "y": [0] * 6, "x_test": IMAGES, "y_test": [3] * 6}, "class 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_arrays_are_rejected(tmp_path, contents, message):
    with pytest.raises(ValueError, match=message):
        load_npz(tmp_path, **contents)


def test_large_npz_is_read_from_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(npz, "_MAX_BYTES_IN_MEMORY", 100)
    train = load_npz(tmp_path, x=IMAGES).train
    assert not isinstance(train.rows, np.ndarray)
    np.testing.assert_array_equal(read_pixels(train), IMAGES)


@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc.")
def test_large_npy_is_read_in_bounded_memory(tmp_path):
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, (80_000, 64, 64, 3))  # 1 GB
    script = """if True:
        import re, sys
        from bayesgan_tf import data
        get_peak = lambda: int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
        before = get_peak()
        count = sum(map(len, data.load_data(sys.argv[1]).train.iterate_batches(100)))
        print(count, get_peak() - before)
    """
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "x.npy"])
    count, growth_in_kilobytes = map(int, output.split())
    assert count == 80_000 and growth_in_kilobytes < 200_000


@pytest.mark.parametrize(
    "shape", [(arrays.MAX_ROW_COUNT + 1, 100), (2, arrays.MAX_VECTOR_LENGTH + 1)]
)
def test_array_size_limits(shape):
    with pytest.raises(ValueError, match="at most 100,000,000 rows"):
        arrays.from_arrays({"x": np.broadcast_to(np.float32(0), shape)})


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int64", "float16", "float32"])
def test_vector_encoding_does_not_depend_on_dtype(dtype):
    x = np.random.default_rng(0).integers(0, 128, (20, 4))
    expected = arrays.from_arrays({"x": x.astype(float)}).train
    trained = arrays.from_arrays({"x": x.astype(dtype)}).train
    for split in trained, data.wrap_inputs(x[:3].astype(dtype), expected.codec):
        np.testing.assert_array_equal(split.read_rows([0, 2]), expected.read_rows([0, 2]))
