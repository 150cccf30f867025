"""`--init_from`. The sources are runs of format 1, which need no training."""

import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers.images import create_gray_images, save_images
from helpers.runs import FORMAT_1, read_all_files, read_newest_checkpoint, run_command

import bayesgan_tf
from bayesgan_tf import config
from bayesgan_tf.config.inheritance import inherit_settings
from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.training.transfer import initialize_from_run

EXAMPLES = np.random.default_rng(0).uniform(-1, 1, (5, 8, 8, 3)).astype(np.float32)


@pytest.fixture(autouse=True)
def _copy_fixtures(tmp_path, monkeypatch):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def save_classes(*names):
    for index, name in enumerate(names):
        save_images(Path("new", name), create_gray_images(40 + 60 * index, 3, size=(12, 20)))


def create_initialized_model(source, files=(), bindings=()):
    base, pinned = inherit_settings(RunDirectory(Path(source)).require_checkpoint(), files, True)
    precisions = [f"dcgan_{name}.precision = 'float32'" for name in ("generator", "discriminator")]
    config.parse_config(files, ["load_data.source = 'new'", *precisions, *bindings], pinned, base)
    initialize_from_run(experiment := config.create_experiment(), Path(source))
    return experiment.model


@pytest.mark.parametrize("classes", [("b", "c"), ("0", "1", "b")])
def test_networks_are_copied_and_logits_are_matched_by_class_name(classes):
    save_classes(*classes)
    bindings = ["Sampler.preconditioner = @KroneckerPreconditioner"]
    bindings += ["DiscriminatorEnsemble.num_members = 3", "BayesianGAN.past_prior = True"]
    model = create_initialized_model("pooling_classifier", bindings=bindings)
    source = bayesgan_tf.load("pooling_classifier", "float32").model
    latents = np.ones([2, 4], np.float32)
    np.testing.assert_allclose(model.generators(latents), source.generators(latents), atol=1e-6)
    logits = model.discriminators(EXAMPLES).numpy()
    expected = source.discriminators(EXAMPLES).numpy()[:, [0, 1, 0]]
    np.testing.assert_allclose(logits[..., [classes.index("b"), -1]], expected[..., 1:], atol=1e-6)
    new_logits = np.delete(logits, [classes.index("b"), -1], axis=-1)
    assert not np.isclose(new_logits[..., None], expected[..., None, :], atol=1e-7).any()
    members = model.discriminators.members
    np.testing.assert_array_equal(members.position, members.results.mixture.means)
    np.testing.assert_array_equal(members.position, model.past_average.position)
    assert int(model.step) == 0


@pytest.mark.parametrize("base_files", [[], ["cifar10_fhmc.gin"]])
def test_generation_run_initializes_a_classifier_under_the_shipped_configs(base_files):
    save_classes("a", "b")
    files = [*base_files, "semi_supervised.gin", "small.gin"]
    model = create_initialized_model("wasserstein", files)
    source = bayesgan_tf.load("wasserstein").model
    assert model.is_classifier and model.discriminators.input_shape == (8, 8, 1)
    for name, ensemble in model.get_ensembles().items():
        expected = source.get_ensembles()[name].trunk.results.mixture.means
        np.testing.assert_array_equal(ensemble.trunk.position, expected)


def test_resume_is_exact_and_needs_no_source(tmp_path):
    np.save("new.npy", np.random.default_rng(0).normal(size=(20, 3)))
    Path("extra.gin").write_text("Experiment.batch_size = 4")
    source_files = read_all_files(Path("vectors"))

    def train_as_new_process(*flags):
        keras.utils.clear_session()  # Layer names set the order in which gradients are summed.
        flags += "--init_from=vectors", "--data=new.npy", "--gin_file=extra.gin"
        assert run_command(*flags, "--inception=none", "--num_samples=20") == 0

    train_as_new_process("--steps=2")
    assert read_all_files(Path("vectors")) == source_files
    shutil.copytree("runs/vectors_new", "interrupted")
    Path("interrupted/checkpoints/step_000000002.npz").unlink()
    initial = read_newest_checkpoint(tmp_path / "interrupted")["generator/members/position"]
    source_means = read_newest_checkpoint(tmp_path / "vectors")["generator/members/means"]
    np.testing.assert_array_equal(initial, source_means)

    assert run_command("--workdir=interrupted", "--init_from=wasserstein", "--inception=none") == 1
    shutil.rmtree("vectors")
    train_as_new_process("--steps=2", "--workdir=interrupted")
    expected = read_newest_checkpoint(tmp_path / "runs/vectors_new")
    np.testing.assert_equal(read_newest_checkpoint(tmp_path / "interrupted"), expected)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--init_from=photos"], "is not a run directory"),
        (["--init_from=vectors", "--workdir=vectors"], "is within --init_from"),
        (["--init_from=vectors", "--workdir=vectors/new"], "is within --init_from"),
        (["--init_from=vectors", "--workdir=wasserstein"], "was not started from"),
        (["--init_from=vectors", "--data=photos"], "takes examples of shape (3,)"),
        (["--init_from=wasserstein", "--data=vectors.npy"], "--init_from=wasserstein: load_data"),
        (["--init_from=vectors", "--gin_param=mlp_discriminator.widths = [9]"], "(3, 8) there"),
        (["--init_from=vectors", "--gin_param=mlp_generator.widths = [8, 8]"], "4 variables"),
        (["--init_from=vectors", "--gin_param=mlp_generator.share_trunk = True"], "share a trunk"),
        (["--workdir=vectors", "--gin_param=steps = 77"], "pass --steps=77. To start new"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_command_is_rejected_and_changes_no_file(flags, message, capsys):
    Path("vectors/.lock").touch()
    files = read_all_files(Path())
    assert run_command(*flags, "--inception=none") == 1
    assert message in capsys.readouterr().err
    assert read_all_files(Path()) == files and not Path("runs").exists()
