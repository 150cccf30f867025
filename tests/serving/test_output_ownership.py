"""`--out` replaces earlier outputs, and nothing else."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers.runs import read_all_files, run_command


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("flags", "user_file"),
    [
        ("--mode=sample --out=lab", "lab/sample_20240315.png"),
        ("--mode=sample --out=lab", "lab/sample_000000.png"),
        ("--mode=sample --out=.", "notes.txt"),
        ("--mode=sample --out=project/x.npy", "project/x.npy"),
        ("--mode=predict --data=digits --out=p.csv", "p.csv"),
        ("--mode=export --out=site", "site/variables/notes.txt"),
        ("--mode=export --out=site", "site/saved_model.pb"),
    ],
)
def test_user_file_is_neither_deleted_nor_overwritten(flags, user_file, photos, tmp_path, capsys):
    Path(user_file).parent.mkdir(parents=True, exist_ok=True)
    Path(user_file).write_text("user data")
    assert run_command(f"--workdir={photos}", *flags.split()) == 1
    assert "not an unmodified output" in capsys.readouterr().err
    assert read_all_files(tmp_path) == {tmp_path / user_file: b"user data"}


def test_earlier_outputs_are_replaced_in_the_working_directory(photos, tmp_path):
    for count in 3, 2:
        flags = "--mode=sample", f"--num_samples={count}", f"--workdir={photos}"
        assert run_command(*flags, "--out=.") == 0
    assert sorted(Path().glob("*.png")) == [Path("sample_000000.png"), Path("sample_000001.png")]
    samples = read_all_files(tmp_path)
    assert run_command("--mode=export", f"--workdir={photos}", "--out=.") == 1
    assert read_all_files(tmp_path) == samples


def test_export_replaces_an_earlier_export_through_a_link(vectors, tmp_path):
    Path("target").mkdir()
    Path("link").symlink_to("target")
    for name in "target", "link":
        assert run_command("--mode=export", f"--workdir={vectors}", f"--out={name}") == 0
    assert Path("link").is_symlink() and Path("target/saved_model.pb").exists()


def test_samples_on_which_a_run_trains_are_not_replaced(vectors, tmp_path, monkeypatch, capsys):
    assert run_command("--mode=sample", f"--workdir={vectors}", "--out=x.npy") == 0
    bindings = "load_data.source = 'x.npy'", "GeneratorEnsemble.num_members = 1"
    flags = "--gin_file=synthetic_dcgan.gin", *(f"--gin_param={b}" for b in bindings)
    assert run_command(*flags, "--steps=1", "--workdir=run", "--num_samples=20") == 0
    assert '"num_generated": 20' in capsys.readouterr().out
    shutil.move("run", elsewhere := tmp_path / "elsewhere")
    monkeypatch.chdir(elsewhere)
    data = np.load("../x.npy")
    assert run_command("--mode=sample", "--workdir=.", "--out=../x.npy") == 1
    assert "the model's data" in capsys.readouterr().err
    np.testing.assert_array_equal(np.load("../x.npy"), data)
