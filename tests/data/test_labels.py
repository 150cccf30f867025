import os

import numpy as np
import pytest

from bayesgan_tf import data


def load_labels(directory, y):
    np.savez(directory / "data.npz", x=np.eye(len(y)), y=y)
    loaded = data.load_data(str(directory / "data.npz"))
    return loaded.classes, loaded.train.labels.tolist()


@pytest.mark.parametrize("dtype", [str, object])
@pytest.mark.parametrize(
    "missing", ["", " ", "nan", "<NA>", "N/A", None, np.nan, np.float64("nan")]
)
def test_missing_string_labels_are_not_classes(tmp_path, missing, dtype):
    y = np.array(["none", missing, np.str_("café")], dtype)
    assert load_labels(tmp_path, y) == (("café", "none"), [1, -1, 0])


@pytest.mark.parametrize(
    "y",
    [
        [10, np.nan, 2],
        np.array([10, None, np.int32(2)], object),
        np.array([[10], [-1], [2]], object),
    ],
)
def test_missing_numeric_labels_are_not_classes(tmp_path, y):
    assert load_labels(tmp_path, y) == (("2", "10"), [1, -1, 0])


def test_byte_labels_are_utf_8(tmp_path):
    assert load_labels(tmp_path, ["é".encode(), b""]) == (("é",), [0, -1])


def test_pandas_columns(tmp_path):
    pandas = pytest.importorskip("pandas")
    for dtype in "str", "string", "category", object:
        y = pandas.Series(["dog", None, "cat"], dtype=dtype)
        assert load_labels(tmp_path, y) == (("cat", "dog"), [1, -1, 0])


def test_pickled_call_is_rejected_without_running(tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "created"),)

    with pytest.raises(ValueError, match=r"mkdir.*y\.astype\(str\)"):
        load_labels(tmp_path, np.array(["a", DirectoryCreator()]))
    assert not (tmp_path / "created").exists()
