"""Runs that commit 14f2791 wrote give its outputs, and resume to its weights."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers.runs import FORMAT_1, TINY_DCGAN, assert_positions_match, read_all_files, run_command

import bayesgan_tf
from bayesgan_tf import config
from bayesgan_tf.persistence.migrations import FORMAT_VERSION, RunRecord, migrate_run
from bayesgan_tf.persistence.run_directory import RunDirectory

RUNS = "vectors", "wasserstein", "pooling_classifier", "probgan_classifier"


@pytest.fixture(autouse=True)
def _copy_fixtures(tmp_path, monkeypatch):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", RUNS)
def test_run_gives_the_same_outputs_and_loading_changes_no_file(name):
    files, expected = read_all_files(Path(name)), np.load(f"{name}.expected.npz")
    posterior = bayesgan_tf.load(name, "float32")
    tolerance = 1e-4 if name == "vectors" else 1
    np.testing.assert_allclose(posterior.generate(4, 1) * 1.0, expected["samples"], atol=tolerance)
    if posterior.model.is_classifier:
        probabilities = posterior.predict(expected["samples"])
        np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-4)
    assert read_all_files(Path(name)) == files


@pytest.mark.parametrize("name", RUNS)
def test_run_resumes_under_its_own_sampler_and_is_upgraded(name):
    steps = [row["step"] for row in RunDirectory(Path(name)).read_metrics()]
    flags = [f"--workdir={name}", f"--steps={steps[-1] + 3}", "--inception=none"]
    if name == "wasserstein":
        flags.append("--gin_param=dcgan_discriminator.precision = 'float32'")
    assert run_command(*flags) == 0
    assert_positions_match(bayesgan_tf.load(name).model, np.load(f"{name}.expected.npz"))
    rows = RunDirectory(Path(name)).read_metrics()
    assert [row["step"] for row in rows] == [*steps, steps[-1] + 3]
    assert json.loads(Path(name, "run.json").read_text())["format_version"] == FORMAT_VERSION
    assert run_command(*flags) == 0


def test_run_of_the_earliest_fixture_gives_its_original_outputs():
    expected = json.loads(Path("probgan_classifier/outputs.json").read_text())
    posterior = bayesgan_tf.load("probgan_classifier")
    np.testing.assert_allclose(posterior.generate(2, seed=0), expected["images"], atol=1)
    probabilities = posterior.predict(np.uint8(expected["images"]))
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-4)


def test_run_of_a_later_format_is_rejected():
    Path("vectors/run.json").write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match="has format 99"):
        bayesgan_tf.load("vectors")


def test_original_command_resumes_with_the_defaults_of_format_1():
    """Its data is cropped, composited on white and mirrored, none of which is now the default."""
    flags = ["--gin_file=cifar10_fhmc.gin", "--gin_file=semi_supervised.gin", "--data=photos"]
    bindings = [*TINY_DCGAN, "GeneratorEnsemble.num_members = 2", "Sampler.num_warmup_steps = 2"]
    bindings += ["dcgan_generator.widths = [8, 8]", "dcgan_generator.latent_size = 4"]
    bindings += ["step_size = 0.01", "load_data.image_size = 8"]
    flags += ["--workdir=pooling_classifier", *(f"--gin_param={b}" for b in bindings)]
    assert run_command(*flags, "--steps=13", "--gin_param=flip = False") == 1
    assert run_command(*flags, "--steps=13") == 0
    expected = np.load("pooling_classifier.expected.npz")
    assert_positions_match(bayesgan_tf.load("pooling_classifier").model, expected)
    assert run_command(*flags, "--steps=13") == 0


def test_rescaled_vectors_are_not_the_training_data(capsys):
    np.save("vectors.npy", 64 * np.load("vectors.npy"))
    assert run_command("--workdir=vectors", "--steps=11") == 1
    assert "different data" in capsys.readouterr().err


def test_imagenet_classes_that_were_chosen_by_index_are_bound_by_name():
    data = {"shape": [8, 8, 3], "centre": 0, "scale": 1, "fingerprint": ""}
    data["classes"] = ["n02119789", "n01440764"]
    record = migrate_run(RunRecord("\nload_data.classes = 2\n", data, format_version=1))
    for text in record.config, record.pinned_config:
        assert config.read_bindings(text)["load_data.classes"] == data["classes"]
