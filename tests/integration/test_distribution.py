"""Every strategy gives the same step: virtual devices, and other processes over loopback."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers.processes import find_free_ports, start_command, wait_until
from helpers.runs import TINY_DCGAN, read_newest_checkpoint, train_run

from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.training import workers

DIGITS = ["digits_fhmc.gin"]
EARLY_CROSS_MODE = [
    "GeneratorEnsemble.num_members = 3",
    "DiscriminatorEnsemble.num_members = 2",
    "Sampler.num_warmup_steps = 1",
    "Plan.log_every = 4",
    # The generators have the diagonal preconditioner, so that both kinds are tested.
    "Sampler.preconditioner = None",
    "DiscriminatorEnsemble.sampler = @kronecker/Sampler()",
    "kronecker/Sampler.preconditioner = @KroneckerPreconditioner",
]
FLAGS = [
    "--gin_file=digits_fhmc.gin",
    "--steps=30",
    *(f"--gin_param={binding}" for binding in EARLY_CROSS_MODE),
]


def assert_close(path, expected):
    """Counters and Metropolis decisions are equal, and floats differ by rounding alone."""
    actual = read_newest_checkpoint(path)
    for name, value in read_newest_checkpoint(expected).items():
        error = np.linalg.norm(actual[name] - value)
        assert error <= (value.dtype.kind == "f") * 2e-3 * np.linalg.norm(value), name


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    """A short run: in a long one, a ReLU near 0 amplifies rounding errors."""
    train_run(path := tmp_path_factory.mktemp("one_device"), DIGITS, EARLY_CROSS_MODE, steps=10)
    assert read_newest_checkpoint(path)["generator/members/num_accepted"] > 0
    return path


@pytest.fixture(scope="module")
def two_devices(tmp_path_factory, mirrored):
    """The run after 10 steps, and after 30."""
    short, long = (tmp_path_factory.mktemp("two_devices") for _ in range(2))
    for path, steps in (short, 10), (long, 30):
        train_run(
            path,
            DIGITS,
            [*EARLY_CROSS_MODE, "Plan.steps_per_call = 3"],
            steps=steps,
            strategy=mirrored,
        )
    return short, long


def test_two_devices_with_steps_per_call_match_one_device(one_device, two_devices, mirrored):
    assert mirrored.num_replicas_in_sync == 2
    assert_close(two_devices[0], one_device)
    rows, expected = (RunDirectory(path).read_metrics() for path in (two_devices[0], one_device))
    assert [row["step"] for row in rows] == [4, 8, 10]
    assert rows[1]["generator_loss"] == pytest.approx(expected[1]["generator_loss"], 1e-3)


def test_r1_reaches_every_discriminator_when_a_replica_has_fewer_points(mirrored, tmp_path):
    bindings = [
        *EARLY_CROSS_MODE,
        "DiscriminatorEnsemble.num_members = 4",
        "Experiment.batch_size = 16",
        "NonSaturating.penalty = 100.0",
    ]
    train_run(tmp_path / "one", DIGITS, bindings, steps=1)
    train_run(tmp_path / "two", DIGITS, bindings, steps=1, strategy=mirrored)
    assert_close(tmp_path / "two", tmp_path / "one")


def test_replicas_stay_identical_under_xla_with_batch_norm(mirrored, tmp_path, monkeypatch):
    models = []
    monkeypatch.setattr(
        workers.Workers, "broadcast_state", lambda _, model, __: models.append(model)
    )
    bindings = [
        *TINY_DCGAN,
        *EARLY_CROSS_MODE,
        "load_data.source = 'digits'",
        "Plan.jit_compile = True",
    ]
    bindings.append("dcgan_discriminator.batch_norm = True")
    train_run(tmp_path, ["cifar10_fhmc.gin"], bindings, steps=3, strategy=mirrored)
    assert models[0].uses_xla and int(models[0].step) == 3
    for variable in models[0].get_state_variables().values():
        np.testing.assert_array_equal(*mirrored.experimental_local_results(variable.value))


def test_indivisible_batch_size_is_rejected(mirrored, tmp_path):
    with pytest.raises(ValueError, match="not divisible by the 2 devices"):
        train_run(tmp_path, DIGITS, ["Experiment.batch_size = 7"], strategy=mirrored)


def start_workers(directory, *flags):
    """Each has a run directory of its own, as on hosts that share no disk."""
    cluster = {"worker": [f"127.0.0.1:{port}" for port in find_free_ports(2)]}
    return [
        start_command(
            *FLAGS,
            *flags,
            "--steps=30",
            f"--workdir={directory / str(index)}",
            TF_CONFIG=json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
        )
        for index in range(2)
    ]


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    chief, other = start_workers(path := tmp_path_factory.mktemp("two_workers"))
    assert json.loads(chief.communicate(timeout=300)[0])["step"] == 30
    assert other.communicate(timeout=60)[0] == ""
    assert (chief.returncode, other.returncode) == (0, 0)
    return path


def test_two_workers_match_two_devices_and_only_the_chief_writes(two_devices, two_workers):
    assert_close(two_workers / "0", two_devices[1])
    assert not (two_workers / "1").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Uses SIGKILL and SIGTERM.")
def test_job_resumes_after_one_worker_is_killed_or_preempted(two_workers, tmp_path):
    workdir = RunDirectory(tmp_path / "0")
    for signal_number, rows in (signal.SIGKILL, 2), (signal.SIGTERM, 4):
        chief, other = start_workers(tmp_path, "--gin_param=Plan.checkpoint_minutes = 0")
        wait_until(lambda rows=rows: len(workdir.read_metrics()) >= rows, chief)
        other.send_signal(signal_number)
        message = chief.communicate(timeout=120)[1]
        assert (
            "Stopped and saved" if signal_number == signal.SIGTERM else "Another worker"
        ) in message
        other.communicate(timeout=60)
    assert [worker.wait(300) for worker in start_workers(tmp_path)] == [0, 0]
    np.testing.assert_equal(
        read_newest_checkpoint(workdir.path), read_newest_checkpoint(two_workers / "0")
    )
    steps = [row["step"] for row in workdir.read_metrics()]
    assert steps == sorted({*steps, *range(4, 30, 4)})


def test_remote_devices_match_one_device(one_device, tmp_path):
    """As on a TPU slice. A CPU replaces the TPU, and MirroredStrategy replaces TPUStrategy."""
    address = f"127.0.0.1:{find_free_ports(1)[0]}"
    serve = f"import tensorflow as tf; tf.distribute.Server({{'worker': [{address!r}]}}).join()"
    client_script = (
        "import tensorflow as tf; from bayesgan_tf import cli;"
        "tf.tpu.experimental.initialize_tpu_system = lambda _: None;"
        "tf.distribute.TPUStrategy = lambda _: tf.distribute.MirroredStrategy("
        "    ['/job:worker/task:0/device:CPU:0']);"
        "cli.main()"
    )
    flags = *FLAGS, "--steps=10", f"--workdir={tmp_path}", f"--tpu=grpc://{address}"
    with subprocess.Popen([sys.executable, "-c", serve]) as server:
        try:
            subprocess.run([sys.executable, "-c", client_script, *flags], check=True, timeout=300)
        finally:
            server.kill()
    assert_close(tmp_path, one_device)
