import json

import numpy as np
import pytest

from bayesgan_tf import data


def load_vectors(directory, x):
    np.save(directory / "x.npy", x)
    return data.load_data(str(directory / "x.npy"))


@pytest.mark.parametrize("outlier", [1e4, -1e9])
def test_outlier_keeps_its_value_and_does_not_flatten_its_column(tmp_path, outlier):
    x = np.random.default_rng(0).normal([5, 1000, 7], [1, 100, 0], (2000, 3))
    x[3, 0] = outlier
    dataset = load_vectors(tmp_path, x)
    codec = data.codec_from_config(json.loads(json.dumps(dataset.codec.get_config())))
    values = dataset.train.read_evenly_spaced(2000)
    assert values[4:, 0].std() > 0.5
    np.testing.assert_allclose(codec.encode_tensor(x), values, atol=1e-6)
    for decode in codec.decode_rows, codec.decode_tensor:
        np.testing.assert_allclose(decode(values), x, 1e-4)
        extremes = np.asarray(decode(np.float32([[-100, 0, 0], [100, 0, 0]])))[:, 0]
        assert extremes.tolist() == [x[:, 0].min(), x[:, 0].max()]


def test_skewed_sparse_and_clustered_columns_stay_linear(tmp_path):
    random, rows = np.random.default_rng(0), np.arange(2000)
    columns = random.lognormal(size=2000), rows == 0, random.normal(1e4 * (rows % 20 == 0))
    assert not load_vectors(tmp_path, np.column_stack(columns)).codec.compressed_columns
