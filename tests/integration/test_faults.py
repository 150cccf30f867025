"""A run loses no saved state when the process is killed or the disk fails."""

import signal
import sys
import time

import numpy as np
import pytest
from helpers.processes import start_command, wait_until
from helpers.runs import read_newest_checkpoint, run_command, train_run

from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.scoring.images import ImageScorer, Scoring

SUPERVISED = ["digits_supervised.gin"]


@pytest.mark.skipif(sys.platform == "win32", reason="Uses SIGKILL.")
def test_kills_at_random_times_do_not_change_the_result(tmp_path, pytestconfig):
    kills, random = pytestconfig.getoption("kills"), np.random.default_rng(0)
    flags = [
        "--gin_file=digits_fhmc.gin",
        "--gin_param=GeneratorEnsemble.num_members = 3",
        "--gin_param=Sampler.num_warmup_steps = 5",
        "--gin_param=Plan.log_every = 1",
        "--gin_param=Plan.checkpoint_minutes = 0.001",
        f"--steps={100 * kills}",
    ]
    intact, interrupted = RunDirectory(tmp_path / "intact"), RunDirectory(tmp_path / "interrupted")
    uninterrupted, partial_save_count = start_command(*flags, f"--workdir={intact.path}"), 0
    for kill in range(kills):
        row_count = len(interrupted.read_metrics()) + random.integers(2, 40)
        process = start_command(*flags, f"--workdir={interrupted.path}")
        wait_until(
            lambda row_count=row_count: len(interrupted.read_metrics()) >= row_count, process
        )
        if kill % 3 < 2:
            wait_until(lambda: any(interrupted.checkpoints.path.glob(".*.partial")), process, 0.001)
        process.kill()
        assert process.wait() == -signal.SIGKILL
        partial_save_count += any(interrupted.checkpoints.path.glob(".*.partial"))
    assert (
        start_command(*flags, f"--workdir={interrupted.path}").wait(300)
        == uninterrupted.wait(300)
        == 0
    )

    assert partial_save_count and not any(interrupted.path.rglob("*.partial"))
    np.testing.assert_equal(
        read_newest_checkpoint(interrupted.path), read_newest_checkpoint(intact.path)
    )
    assert [row["step"] for row in interrupted.read_metrics()] == list(range(1, 100 * kills + 1))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_cancels_a_slow_score_and_saves(
    signal_number, tmp_path, monkeypatch, small_inception
):
    def score_model(*_):
        signal.raise_signal(signal_number)
        time.sleep(60)
        pytest.fail("The score was not canceled.")

    monkeypatch.setattr(ImageScorer, "score_model", score_model)
    scoring = Scoring(small_inception, every=3)
    with pytest.raises(KeyboardInterrupt, match="saved at step 4"):
        train_run(
            tmp_path, ["digits_fhmc.gin"], ["GeneratorEnsemble.num_members = 2"], scoring=scoring
        )
    assert read_newest_checkpoint(tmp_path)["generator/members/inner_results.step"] == 4


def test_full_disk_keeps_the_last_checkpoint(tmp_path, capsys):
    """The limit on a file's size makes the writes fail part-way, as a full disk does."""
    resource = pytest.importorskip("resource")
    train_run(tmp_path, SUPERVISED, steps=2)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        assert run_command(f"--workdir={tmp_path}", "--steps=4") == 1
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "step_000000004.npz" in capsys.readouterr().err.splitlines()[-1]
    assert [path.name for path in tmp_path.glob("checkpoints/*")] == ["step_000000002.npz"]
    assert train_run(tmp_path, SUPERVISED, steps=5)["step"] == 5
    assert [row["step"] for row in RunDirectory(tmp_path).read_metrics()] == [2, 5]


def test_divergence_is_reported_and_finite_weights_are_kept(tmp_path):
    bindings = ["step_size = 1e-3", "final_step_size = 1e30", "steps = 30"]
    with pytest.raises(FloatingPointError, match=r"diverged: discriminator\S+ is not finite"):
        train_run(tmp_path, SUPERVISED, [*bindings, "Plan.checkpoint_minutes = 0"])
    assert all(np.isfinite(array).all() for array in read_newest_checkpoint(tmp_path).values())
