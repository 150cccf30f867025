"""The default settings give correct results on a user's own data."""

import json

import numpy as np
import pytest
from helpers.runs import run_command, train_run
from PIL import Image

import bayesgan_tf

FILES = "cifar10_fhmc.gin", "semi_supervised.gin", "small.gin"


def train_classifier(directory, x, y, *bindings):
    np.savez(directory / "data.npz", x=x, y=y)
    bindings += (f"load_data.source = {str(directory / 'data.npz')!r}", "steps = 300")
    bindings += ("Experiment.generator = None", "DiscriminatorEnsemble.num_members = 1")
    train_run(
        directory / "run", FILES, [*bindings, "dcgan_discriminator.pooling_widths = [16, 16]"]
    )
    return bayesgan_tf.load(directory / "run")


def test_classes_that_differ_by_mirroring_or_brightness_are_separated(tmp_path):
    ramp = np.linspace(-40, 40, 8)
    patterns = np.array([100 + ramp, 100 - ramp, 130 + ramp])[:, None, :, None]
    y = np.arange(180) % 3
    x = np.uint8(np.random.default_rng(0).normal(patterns[y], 3, (180, 8, 8, 1)))
    probabilities = train_classifier(tmp_path, x[:150], y[:150]).predict(x[150:])
    assert -np.log(probabilities[np.arange(30), y[150:]]).mean() < 0.1


@pytest.mark.parametrize("num_labels", [None, 600])
def test_uninformative_features_give_the_base_rates(tmp_path, num_labels):
    x = np.random.default_rng(0).integers(0, 256, (7000, 4, 4, 1), np.uint8)
    y = np.arange(6000) % 20 == 0
    posterior = train_classifier(tmp_path, x[:6000], y, f"Experiment.num_labels = {num_labels}")
    assert posterior.predict(x[6000:])[:, 1].mean() == pytest.approx(0.05, abs=0.015)


def test_run_inside_its_data_directory_resumes_and_keeps_transparency(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, alpha in enumerate(np.random.default_rng(0).integers(0, 256, (4, 8, 8, 1))):
        Image.fromarray(np.uint8(np.dstack([np.full((8, 8, 3), 255), alpha]))).save(f"{index}.png")
    flags = ["--gin_file=cifar10_dcgan.gin", "--gin_file=small.gin", "--data=.", "--inception=none"]
    assert run_command(*flags, "--steps=1") == 0
    workdir = "--workdir=runs/cifar10_dcgan_small"
    assert run_command("--mode=sample", workdir, "--num_samples=2", "--out=generated") == 0
    assert Image.open("generated/sample_000001.png").mode == "RGBA"
    assert run_command(*flags, "--steps=1") == 0


@pytest.mark.parametrize("outlier_source", ["real", "generated"])
@pytest.mark.parametrize("columns", [slice(None), 0], ids=["row", "cell"])
def test_one_outlier_does_not_hide_disjoint_sets(tmp_path, capsys, outlier_source, columns):
    real, generated = np.random.default_rng(0).normal(size=(2, 2000, 2))
    sets = {"real": real, "generated": generated + np.array([10, 0])}
    sets[outlier_source][0, columns] = 1e4
    for name, rows in sets.items():
        np.save(tmp_path / f"{name}.npy", rows)
    flags = f"--data={tmp_path / 'real.npy'}", f"--generated={tmp_path / 'generated.npy'}"
    assert run_command("--mode=eval", *flags) == 0
    assert json.loads(capsys.readouterr().out)["js_divergence"] > 0.65
