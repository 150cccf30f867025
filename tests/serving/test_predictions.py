import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers.images import CENTERS, GRAY_LEVELS, create_gray_images
from helpers.runs import FORMAT_1, run_command
from PIL import Image

import bayesgan_tf
from bayesgan_tf.data.storage import get_cache_directory
from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.serving.predictions import escape_cell


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class TestPredict:
    def test_every_file_has_a_row_with_escaped_names(self, photos, tmp_path):
        names = ["+1.jpg", 'a,"b"\n.png', "sub/été.PNG"]
        (tmp_path / "in/sub").mkdir(parents=True)
        for name, level in zip(names, GRAY_LEVELS.values(), strict=True):
            Image.fromarray(create_gray_images(level, 1, size=(12, 30))[0]).save(
                tmp_path / "in" / name
            )
        flags = f"--workdir={photos}", f"--data={tmp_path / 'in'}", f"--out={tmp_path / 'p.csv'}"
        assert run_command("--mode=predict", *flags) == 0
        rows = read_csv(tmp_path / "p.csv")
        assert [row.pop("file") for row in rows] == ["'+1.jpg", *names[1:]]
        assert [row.pop("class") for row in rows] == ["'=cmd()", "café noir", "'007"]
        assert list(rows[0]) == ["p_007", "p_=cmd()", "p_café noir", "uncertainty", "novelty"]
        numbers = np.array([list(row.values()) for row in rows], float)
        np.testing.assert_allclose(numbers[:, :3].sum(1), 1, atol=1e-5)
        assert (numbers[:, 3] >= 0).all() and numbers[:, 3].any()

    def test_new_vectors_use_the_training_codec(self, vectors, tmp_path):
        np.savez(tmp_path / "x.npz", x=CENTERS[[1, 1]], x_test=CENTERS[[0]])
        flags = f"--workdir={vectors}", f"--data={tmp_path}/x.npz", f"--out={tmp_path}/p.csv"
        assert run_command("--mode=predict", *flags) == 0
        rows = [(row["split"], row["row"], row["class"]) for row in read_csv(tmp_path / "p.csv")]
        assert rows == [("train", "0", "1"), ("train", "1", "1"), ("test", "0", "0")]

    def test_novelty_is_low_for_training_data_and_high_for_other_data(self, vectors):
        posterior = bayesgan_tf.load(vectors)
        x = np.random.default_rng(1).normal(CENTERS[np.arange(100) % 2], [1, 2e-4, 0])
        probabilities, novelty = posterior.predict(x, return_novelty=True)
        np.testing.assert_array_equal(probabilities, posterior.predict(x))
        assert abs(np.median(novelty)) < 1
        others = [[1000, 0.002, 5], [1005, 0.001, 5], [2000, 0.2, 5], [0, -0.2, 5]]
        assert (posterior.predict(others, return_novelty=True)[1] > 3).all()

    def test_eval_adds_the_statistics_that_a_run_lacks(self, tmp_path, monkeypatch, capsys):
        shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)
        directory, flag = RunDirectory(Path("pooling_classifier")), "--workdir=pooling_classifier"
        assert run_command("--mode=predict", flag, "--data=photos", "--out=p.csv") == 0
        assert "run --mode=eval once" in capsys.readouterr().err
        assert len({row["novelty"] for row in read_csv(tmp_path / "p.csv")}) == 8

        directory.novelty_path.write_text("a file of the user's")
        assert run_command("--mode=eval", flag, "--inception=none") == 1
        assert directory.novelty_path.read_text() == "a file of the user's"
        directory.novelty_path.unlink()
        assert run_command("--mode=eval", flag, "--inception=none") == 0
        assert directory.read_novelty_statistics(10) is not None
        assert directory.read_novelty_statistics(11) is None
        assert not directory.run_path.exists()  # It still has format 1.

    def test_arrays_of_any_dtype_size_and_color_give_the_same_classes(self, photos):
        posterior = bayesgan_tf.load(photos)
        x = np.concatenate([create_gray_images(GRAY_LEVELS[name], 1) for name in posterior.classes])
        for variant in x, x / 255, x.astype(int), x[..., 0], x.repeat(2, 1).repeat(2, 2):
            assert posterior.predict(variant).argmax(1).tolist() == [0, 1, 2]
        with pytest.raises(ValueError, match=r"expects float64 pixels in \[0, 1\]"):
            posterior.predict(x / 127.5 - 1)
        assert not list(get_cache_directory().iterdir())  # A service must not store its inputs.

    @pytest.mark.parametrize(
        "name", ["-1", "@a", "\t=1", "1e5", "1.10", "MARCH1", "true", "9" * 16]
    )
    def test_names_that_a_spreadsheet_converts_are_escaped(self, name):
        assert escape_cell(name) == f"'{name}"

    @pytest.mark.parametrize("name", ["0", "12", "1.png", "n01443537", "may", "bee", "t-shirt"])
    def test_other_names_are_unchanged(self, name):
        assert escape_cell(name) == name
