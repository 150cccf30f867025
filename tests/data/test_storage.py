import shutil

import numpy as np
import pytest

from bayesgan_tf.data import storage
from bayesgan_tf.files import open_synced


def test_write_rows_checks_disk_space_before_writing(tmp_path):
    count = shutil.disk_usage(tmp_path).total
    with pytest.raises(OSError, match="GB free"), open_synced(tmp_path / "x.npy", "wb") as file:
        storage.write_rows(file, iter([np.zeros(2, np.uint8)]), count)
    assert (tmp_path / "x.npy").stat().st_size == 0


def load_cached_value(key, version):
    return storage.load_cached(key, lambda file: np.save(file, [version]), version)


def test_cache_hit_does_not_call_write():
    load_cached_value("key", 1)
    assert storage.load_cached("key", pytest.fail, 1)[:].tolist() == [1]


def test_superseded_version_is_evicted_and_stays_readable_where_it_is_open():
    other, old = load_cached_value("other key", 1), load_cached_value("key", 1)
    new = load_cached_value("key", 2)
    assert (old[:].tolist(), new[:].tolist()) == ([1], [2])
    old.close()
    load_cached_value("key", 2)
    assert set(storage.get_cache_directory().iterdir()) == {other.path, new.path}


def test_failed_write_leaves_no_file():
    with pytest.raises(FileNotFoundError):
        storage.load_cached("key", lambda file: open(f"{file.name}.missing").close())
    assert not list(storage.get_cache_directory().iterdir())


def test_temporary_rows_are_deleted():
    with storage.store_temporarily(iter(np.eye(3)), 3) as rows:
        np.testing.assert_array_equal(rows[np.array([2, 0])], np.eye(3)[[2, 0]])
    assert not list(storage.get_cache_directory().iterdir())
