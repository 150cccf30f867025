import shutil

import pytest
from helpers.runs import FORMAT_1, read_all_files

from bayesgan_tf.persistence.run_directory import RunDirectory

RUN_FILES = "run.json config.gin data.json model.json metrics.jsonl results.json samples .lock"


def assert_rejected_unchanged(path, name):
    (path / name).write_text('{"user": "data"}')
    before = read_all_files(path)
    with pytest.raises(FileExistsError, match=f"contains {name}"), RunDirectory(path).hold_lock():
        pass
    assert read_all_files(path) == before


@pytest.mark.parametrize("name", [*RUN_FILES.split(), "checkpoints"])
def test_new_directory_with_a_foreign_file_is_rejected(tmp_path, name):
    assert_rejected_unchanged(tmp_path, name)


@pytest.mark.parametrize("name", ["run.json", "results.json"])
def test_existing_run_with_a_foreign_file_is_rejected(tmp_path, name):
    shutil.copytree(FORMAT_1 / "vectors", tmp_path, dirs_exist_ok=True)
    assert_rejected_unchanged(tmp_path, name)
