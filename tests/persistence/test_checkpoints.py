import shutil

import numpy as np
import pytest
from helpers.runs import FORMAT_1

import bayesgan_tf
from bayesgan_tf.persistence.run_directory import RunDirectory


@pytest.fixture(scope="module")
def model():
    return bayesgan_tf.load(FORMAT_1 / "probgan_classifier").model


def save_at_step(model, checkpoints, step):
    model.get_state_variables()["generator/members/inner_results.step"].assign(step)
    checkpoints.save_model(model)
    return checkpoints.path / f"step_{step:09d}.npz"


def test_corrupt_checkpoint_falls_back_or_loads_intact(model, tmp_path):
    checkpoints, random = RunDirectory(tmp_path).checkpoints, np.random.default_rng(0)
    position = model.generators.members.position
    allowed = [position.numpy(), position.numpy() + 1]
    save_at_step(model, checkpoints, 40)
    position.assign(allowed[1])
    newest = save_at_step(model, checkpoints, 999)
    intact, fallback_count = np.fromfile(newest, np.uint8), 0
    for trial in range(60):
        corrupt, index = intact.copy(), random.integers(len(intact))
        corrupt[index] ^= random.integers(1, 256, dtype=np.uint8)
        corrupt[: index if trial % 4 == 0 else None].tofile(newest)
        position.assign(0 * allowed[0])
        checkpoints.restore_model(model)
        assert any(np.array_equal(position, value) for value in allowed)
        fallback_count += np.array_equal(position, allowed[0])
    assert 30 < fallback_count < 60


@pytest.mark.parametrize("name", ["step_good.npz", "step_000000000.npz", "step_000000004.npz"])
def test_user_copy_is_neither_loaded_nor_lost(model, tmp_path, name):
    checkpoints = RunDirectory(tmp_path).checkpoints
    content = (first := save_at_step(model, checkpoints, 1)).read_bytes()
    shutil.copy(first, checkpoints.path / name)
    for step in range(2, 8):
        save_at_step(model, checkpoints, step)
        checkpoints.restore_model(model)
        assert int(model.step) == step
    contents = [path.read_bytes() for path in checkpoints.path.iterdir()]
    assert len(contents) == 3 and content in contents


def test_later_format_is_rejected_and_not_skipped(tmp_path):
    shutil.copytree(FORMAT_1 / "probgan_classifier", path := tmp_path / "run")
    np.savez(path / "checkpoints/step_000000999.npz", format_version=99)
    with pytest.raises(ValueError, match="has format 99"):
        bayesgan_tf.load(path)
