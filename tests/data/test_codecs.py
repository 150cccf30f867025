import json

import numpy as np
import pytest
import tensorflow as tf

from bayesgan_tf import data
from bayesgan_tf.data import arrays

CODECS = [
    data.ImageCodec((4, 5, 3)),
    data.ImageCodec((4, 5, 1), 0.5, 0.5),
    data.VectorCodec((3,), np.array([1e6, 0.1, -3]), np.array([1, 1e-4, 7])),
    data.VectorCodec((2,), np.array([0.1, 5]), np.array([1, 2]), [(0, 0.1, 0.1)]),
    data.ImageCodec((4, 5, 4), 2047.5, 2047.5, "uint16", "crop", has_alpha=True),
]


@pytest.mark.parametrize("codec", CODECS)
def test_config_round_trips_through_json(codec):
    config = json.loads(json.dumps(codec.get_config()))
    assert config == codec.get_config() == data.codec_from_config(config).get_config()
    assert data.codec_from_config(config).shape == codec.shape


@pytest.mark.parametrize("codec", CODECS)
def test_tensor_methods_match_row_methods(codec):
    values = np.random.default_rng(0).normal(size=(200, *codec.shape)).astype(np.float32)
    rows = codec.decode_rows(values)
    decoded = tf.function(codec.decode_tensor)(values)
    assert codec.tensor_spec.is_compatible_with(decoded)
    np.testing.assert_allclose(decoded, rows, rtol=1e-15, strict=True)
    encoded = tf.function(codec.encode_tensor, input_signature=[codec.tensor_spec])(rows)
    np.testing.assert_array_equal(encoded, codec.encode_rows(rows)[0], strict=True)


@pytest.mark.parametrize("row_count", [50, 300_000])
def test_constant_column_is_decoded_exactly_and_ignored_in_inputs(row_count):
    x = np.random.default_rng(0).normal([0.001, 0, 5], [0, 0, 1], (row_count, 3))
    codec = data.codec_from_config(arrays.from_arrays({"x": x}).codec.get_config())
    values = np.float32([[3, -3, 0], [-2, 2, 1]])
    for rows in codec.decode_rows(values), codec.decode_tensor(values).numpy():
        assert rows[:, :2].tolist() == [[0.001, 0]] * 2 and rows[0, 2] != rows[1, 2]
    shifted, expected = x[:2] + np.array([1e9, -1e9, 0]), codec.encode_rows(x[:2])[0]
    np.testing.assert_array_equal(codec.encode_rows(shifted)[0], expected)
    np.testing.assert_array_equal(codec.encode_tensor(shifted), expected)


def test_config_without_constant_columns_decodes_linearly():
    config = {"type": "vector", "shape": [1], "centre": [0.5], "scale": [1.0]}
    assert data.codec_from_config(config).decode_rows(np.float32([[2]])) == 2.5
