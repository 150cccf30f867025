"""Seeded properties: arrays are read exactly, whatever their batch and their dtype."""

import numpy as np
import pytest

from bayesgan_tf import data
from bayesgan_tf.data.arrays import from_arrays
from bayesgan_tf.data.formats import ImageOptions

INTEGER_DTYPES = "int8", "int16", "uint16", ">u2", "int32", "uint32", "int64", "uint64"


def encode(array, codec):
    return data.wrap_inputs(array, codec).read_evenly_spaced(len(array))


@pytest.mark.parametrize("seed", range(40))
def test_integer_arrays_of_any_depth_sign_and_layout_are_read_exactly(seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(rng.choice(INTEGER_DTYPES))
    bit_count = int(rng.integers(8, 8 * min(dtype.itemsize, 4), endpoint=True))
    is_signed = dtype.kind == "i" and (bit_count == 8 * dtype.itemsize or rng.random() < 0.5)
    low = -(2 ** (bit_count - 1)) if is_signed else 0
    x = rng.integers(low, low + 2**bit_count, (5, 6, 7, rng.integers(1, 5)))
    expected = 2 * (x - low) / (2**bit_count - 1) - 1
    stored = (np.moveaxis(x, 3, 1) if seed % 2 else x).astype(dtype)
    loaded = from_arrays({"x": stored})
    np.testing.assert_allclose(loaded.train.read_evenly_spaced(5), expected, atol=1e-6)
    codec = data.codec_from_config(loaded.codec.get_config())
    np.testing.assert_allclose(
        encode(x // 8, codec), 2 * (x // 8 - low) / (2**bit_count - 1) - 1, atol=1e-6
    )


@pytest.mark.parametrize("dtype", [bool, np.uint8, int, float])
def test_binary_images_are_black_and_white(dtype):
    x = np.random.default_rng(0).integers(0, 2, (3, 6, 6, 1))
    loaded = from_arrays({"x": x.astype(dtype), "x_test": x.astype(dtype)})
    for split in loaded.train, loaded.test, data.wrap_inputs(np.uint8(255 * x), loaded.codec):
        np.testing.assert_array_equal(split.read_evenly_spaced(3), 2 * x - 1)
    np.testing.assert_array_equal(encode(x, loaded.codec), 2 * x - 1)


def test_binary_uint8_input_of_a_binary_model_is_ambiguous():
    x = np.eye(6, dtype=np.uint8)[None]
    with pytest.raises(ValueError, match=r"ambiguous.*astype\(int\)"):
        encode(x, from_arrays({"x": x}).codec)


@pytest.mark.parametrize("channel_count", [2, 4])
def test_last_channel_is_data(channel_count):
    x = np.full((2, 16, 16, channel_count), 200, np.uint8)
    x[..., -1] = 0
    resized = from_arrays({"x": x}, ImageOptions(8))
    np.testing.assert_array_equal(resized.train.rows, x[:, :8, :8])
    for array, codec in (x, data.ImageCodec((8, 8, 3))), (x[..., :1], resized.codec):
        with pytest.raises(ValueError, match="cannot be added or dropped"):
            data.wrap_inputs(array, codec)


@pytest.mark.parametrize("side", [8, 11], ids=["same_size", "resized"])
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("float32", 0, 1), ("float64", -1, 1), ("float16", 0, 255), ("uint16", 0, 4095)],
)
def test_encoding_depends_on_neither_batch_nor_dtype(dtype, low, high, side):
    rng = np.random.default_rng(side)
    codec = from_arrays({"x": rng.uniform(low, high, (9, 8, 8, 3)).astype(dtype)}).codec
    x = rng.uniform(low, high, (6, side, side, 3)).astype(dtype)
    x[0], x[1] = rng.integers(0, 2, x[0].shape), 0
    expected = encode(x, codec)
    assert expected[1] == pytest.approx(-(high + low) / (high - low), abs=0.004)
    for index in range(len(x)):
        np.testing.assert_array_equal(encode(x[[index]], codec), expected[[index]])
    for other_dtype in "float16", "float32", "float64", "int32":
        np.testing.assert_array_equal(encode(x[:2].astype(other_dtype), codec), expected[:2])
    extremes = np.uint8([0, 255]).repeat(side * side).reshape(2, side, side)
    np.testing.assert_allclose(encode(extremes, codec).mean((1, 2, 3)), [-1, 1], atol=1e-6)
    with pytest.raises(ValueError, match=rf"pixels in \[{low}, {high}\]"):
        encode(x + 2.0 * high, codec)


@pytest.mark.parametrize("training_dtype", [np.uint8, np.int64])
def test_8_bit_model_takes_integers_to_255_and_floats_to_1(training_dtype):
    x = np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), np.uint8)
    codec = from_arrays({"x": x.astype(training_dtype)}).codec
    for pixels in x, x % 2:
        for variant in pixels, pixels.tolist(), pixels.astype(np.uint16), pixels / 255:
            np.testing.assert_allclose(encode(variant, codec), pixels / 127.5 - 1, atol=1e-7)
    for variant in x / 127.5 - 1, x.astype(float):
        with pytest.raises(ValueError, match=r"float64 pixels in \[0, 1\]"):
            encode(variant, codec)
