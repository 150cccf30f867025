import json
import shutil

import keras
import numpy as np
import pytest
from helpers.runs import TINY_DCGAN, read_all_files, read_newest_checkpoint, run_command, train_run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bayesgan_tf
from bayesgan_tf.evaluation.copies import CopyReport
from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.scoring.images import Scoring

DIGITS = ["digits_fhmc.gin"]
EARLY_CROSS_MODE = [
    "Sampler.num_warmup_steps = 1",
    "Sampler.weight_memory = 2",
    "Plan.log_every = 2",
]


def test_resumed_run_equals_an_uninterrupted_run(tmp_path):
    """With batch norm, augmentation, cross-mode moves and re-seeding all enabled."""
    files = ["cifar10_fhmc.gin", "semi_supervised.gin"]
    bindings = [
        *TINY_DCGAN,
        *EARLY_CROSS_MODE,
        "load_data.source = 'digits'",
        "Sampler.min_share = 1",
    ]
    intact, interrupted = tmp_path / "intact", tmp_path / "interrupted"

    def train_as_new_process(path, files, bindings, steps):
        keras.utils.clear_session()  # Layer names set the order in which gradients are summed.
        return train_run(path, files, bindings, steps=steps)

    expected = train_as_new_process(intact, files, bindings, 12)
    train_as_new_process(interrupted, files, bindings, 6)
    # As after a crash: a row past the checkpoint, half of another, and a damaged checkpoint.
    with (interrupted / "metrics.jsonl").open("a") as file:
        file.write('{"step": 8}\n{"ste')
    (interrupted / "checkpoints/step_000000008.npz").write_bytes(b"PK\x03\x04")
    actual = train_as_new_process(interrupted, [str(interrupted / "config.gin")], [], 12)

    assert actual["test_error"] == expected["test_error"]
    np.testing.assert_equal(read_newest_checkpoint(interrupted), read_newest_checkpoint(intact))
    assert read_newest_checkpoint(intact)["generator/members/num_accepted"] > 0
    assert [row["step"] for row in RunDirectory(interrupted).read_metrics()] == [2, 4, 6, 8, 10, 12]


class TestFinishedRun:
    @pytest.fixture(scope="class")
    def path(self, tmp_path_factory):
        path = tmp_path_factory.mktemp("run")
        train_run(path, DIGITS, ["Sampler.num_warmup_steps = 100"], steps=600)
        return path

    def test_digits_config_reaches_a_low_error(self, path):
        results = json.loads((path / "results.json").read_text())
        assert results["step"] == 600 and results["seconds_per_step"] > 0
        assert results["test_error"] < 8
        assert results["protocol"]["test_error"]["num_labels"] == 100
        assert [file.name for file in sorted(path.glob("samples/*"))][-1] == "step_000000600.png"

    def test_tensorboard_has_every_tag(self, path):
        tags = set(EventAccumulator(str(path)).Reload().Tags()["tensors"])
        assert tags >= {"test_error", "samples", "region_weights/generator_9"}
        assert tags >= {"test_balanced_error", "test_class_recall/0", "test_class_recall/9"}
        for measure in "loss", "temperature", "cross_mode_acceptance":
            assert tags >= {f"{measure}/generator", f"{measure}/discriminator"}

    def test_repeated_command_changes_no_file(self, path):
        before = read_all_files(path)
        train_run(path, DIGITS, ["Sampler.num_warmup_steps = 100"], steps=600)
        assert read_all_files(path) == before

    @pytest.mark.parametrize(
        ("binding", "message"),
        [
            ("mlp_generator.widths = [9]", r"mlp_generator.widths was \[128\], and is \[9\]"),
            ("Experiment.seed = 1", "Experiment.seed"),
            ("load_data.source = 'synthetic'", "different data"),
        ],
    )
    def test_different_run_is_rejected(self, path, binding, message):
        before = read_all_files(path)
        with pytest.raises(ValueError, match=message):
            train_run(path, [str(path / "config.gin")], [binding], steps=700)
        assert read_all_files(path) == before

    def test_edited_config_is_rejected(self, path, tmp_path, capsys):
        shutil.copytree(path, tmp_path, dirs_exist_ok=True)
        text = (tmp_path / "config.gin").read_text()
        (tmp_path / "config.gin").write_text(text.replace("num_labels = 100", "num_labels = 10"))
        assert run_command(f"--workdir={tmp_path}", "--steps=601") == 1
        assert "num_labels was 100, and is 10" in capsys.readouterr().err

    @pytest.mark.parametrize(
        ("flags", "message"),
        [
            (["--gin_param=Anneal.end = 7e-5"], "step_size/Anneal.end overrides it"),
            (["--gin_param=dcgan_generator.widths = [4]"], "has no effect"),
            (["--gin_param=BayesianGAN.seed = 3"], "has no effect"),
            (["--gin_param=BayesianGAN.num_draws = 9", "--mode=eval"], "has no effect"),
            (["--gin_param=Scoring.every = 2", "--mode=sample", "--out=x.npy"], "has no effect"),
            (["--seed=1", "--mode=export", "--out=model"], "--seed has no effect"),
        ],
    )
    def test_setting_without_effect_is_rejected(self, path, flags, message, capsys):
        assert run_command(f"--workdir={path}", *flags) == 1
        assert message in capsys.readouterr().err

    def test_unused_binding_is_accepted_on_request(self, path):
        flags = "--gin_param=dcgan_generator.widths = [4]", "--allow_unused_params", "--steps=600"
        assert run_command(f"--workdir={path}", *flags) == 0

    def test_second_process_is_rejected(self, path):
        with RunDirectory(path).hold_lock(), pytest.raises(OSError, match="Another process"):
            train_run(path, DIGITS)


def test_max_minutes_stops_the_run(tmp_path):
    assert train_run(tmp_path, ["digits_supervised.gin"], max_minutes=1e-6)["step"] == 1


class TestScoresInTraining:
    NAMES = frozenset({"fid", "kid", "inception_score", "precision", "recall"})
    BINDINGS = (*TINY_DCGAN, "load_data.source = 'digits'")

    def test_image_scores_are_logged_and_stored(self, tmp_path, small_inception):
        scoring = Scoring(small_inception, True, 40, every=2, num_samples_on_the_way=20)
        results = train_run(tmp_path, ["cifar10_fhmc.gin"], self.BINDINGS, steps=2, scoring=scoring)
        assert set(results["protocol"]) == {*self.NAMES, *CopyReport._fields}
        tags = EventAccumulator(str(tmp_path)).Reload().Tags()["tensors"]
        assert set(tags) >= {f"{name}/small_inception_20" for name in self.NAMES}
        assert set(tags) >= set(CopyReport._fields)
        assert "fid" not in train_run(tmp_path, ["cifar10_fhmc.gin"], self.BINDINGS, steps=3)

    def test_missing_network_is_reported_first_and_training_continues(self, tmp_path, capsys):
        flags = [f"--gin_param={binding}" for binding in self.BINDINGS]
        flags += ["--gin_file=cifar10_fhmc.gin", f"--workdir={tmp_path}", "--inception=nowhere"]
        assert run_command(*flags, "--steps=2") == 0
        output = capsys.readouterr()
        assert "--inception=torchvision" in output.err.splitlines()[0]
        assert (
            "fid" not in json.loads(output.out) and int(bayesgan_tf.load(tmp_path).model.step) == 2
        )
        assert run_command(*flags, "--mode=eval") == 1
