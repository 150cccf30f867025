import json
import shutil

import numpy as np
from helpers.images import CENTERS, create_gray_images, save_images
from helpers.inception import save_small_inception
from helpers.runs import run_command

from bayesgan_tf.evaluation.inception import Inception

IMAGE_SCORES = {"fid", "kid", "inception_score", "precision", "recall"}


class TestEval:
    def test_scores_merge_and_carry_their_protocol(self, photos, small_inception, capsys, tmp_path):
        shutil.copytree(photos, workdir := tmp_path / "run")
        flags = "--mode=eval", f"--workdir={workdir}"
        before = json.loads((workdir / "results.json").read_text())
        assert run_command(*flags, f"--inception={small_inception}", "--num_samples=50") == 0
        first = json.loads(capsys.readouterr().out)
        assert run_command(*flags, "--inception=none") == 0
        results = json.loads(capsys.readouterr().out)
        assert results == first == json.loads((workdir / "results.json").read_text())

        assert results["test_error"] < 5 and results["test_nll"] == before["test_nll"]
        assert results["member_test_nll"] != results["test_nll"]
        assert results["protocol"]["test_calibration_error"]["num_examples"] == 300
        for name in IMAGE_SCORES:
            protocol = results["protocol"][name]
            assert (protocol["network"], protocol["split"]) == (small_inception, "train")
        assert [
            results["protocol"]["fid"][f"num_{ensemble}"] for ensemble in ("real", "generated")
        ] == [
            30,
            50,
        ]

    def test_other_data_is_matched_to_the_classes_by_name(self, photos, capsys, tmp_path):
        shutil.copytree(photos, workdir := tmp_path / "run")
        save_images(tmp_path / "new/café noir", create_gray_images(128, 4, size=(20, 12)))
        flags = "--mode=eval", f"--workdir={workdir}", f"--data={tmp_path}/new", "--inception=none"
        assert run_command(*flags) == 0
        results = json.loads(capsys.readouterr().out)
        assert results["test_error"] == results["test_balanced_error"] == 0
        assert results["test_class_recall"] == {"007": None, "=cmd()": None, "café noir": 1}
        assert results["protocol"]["test_error"]["source"] == f"{tmp_path}/new"
        assert (workdir / "results.json").read_text() == (photos / "results.json").read_text()

    def test_other_data_is_tested_on_its_own_test_split(self, vectors, tmp_path, capsys):
        y = np.arange(300) % 2
        np.savez(tmp_path / "other.npz", x=CENTERS[y[:40]], y=y[:40], x_test=CENTERS[y], y_test=y)
        flags = "--mode=eval", f"--workdir={vectors}", f"--data={tmp_path / 'other.npz'}"
        assert run_command(*flags, "--num_samples=50") == 0
        protocol = json.loads(capsys.readouterr().out)["protocol"]["test_error"]
        assert (protocol["split"], protocol["num_examples"]) == ("test", 300)

    def test_two_sources_need_no_run_and_real_features_are_cached_by_content(
        self, small_inception, tmp_path, capsys, monkeypatch
    ):
        real = np.concatenate([create_gray_images(60, 10), create_gray_images(200, 10)])
        for name, x in {"real": real, "copy": real, "same": real[::-1], "dark": real[:10]}.items():
            np.save(tmp_path / f"{name}.npy", x)
        save_small_inception(tmp_path / "other", seed=1)
        seen, call = [], Inception.__call__
        monkeypatch.setattr(Inception, "__call__", lambda self, x: seen.extend(x) or call(self, x))

        def compare_sources(real, generated, network=small_inception):
            seen.clear()
            sources = f"--data={tmp_path / real}.npy", f"--generated={tmp_path / generated}.npy"
            assert run_command("--mode=eval", *sources, f"--inception={network}") == 0
            return json.loads(capsys.readouterr().out), len(
                seen
            ) - 2  # Loading runs two test images.

        same, count = compare_sources("real", "same")
        assert same["fid"] < 1e-3 and same["recall"] == 1 and count == 40
        dark, count = compare_sources("copy", "dark")
        assert dark["fid"] > 1 and dark["recall"] <= 0.5 and count == 10
        assert compare_sources("real", "dark", tmp_path / "other")[1] == 30

    def test_two_sets_of_vectors(self, tmp_path, capsys):
        real, similar = np.random.default_rng(0).normal(500, 9, (2, 1000, 3))
        for name, x in {"real": real, "similar": similar, "shifted": similar + 30}.items():
            np.save(tmp_path / f"{name}.npy", x)
        for name, is_close in ("similar", True), ("shifted", False):
            run_command(
                "--mode=eval", f"--data={tmp_path}/real.npy", f"--generated={tmp_path / name}.npy"
            )
            assert (json.loads(capsys.readouterr().out)["js_divergence"] < 0.03) == is_close
