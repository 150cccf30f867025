import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers.runs import FORMAT_1

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, str(ROOT / "main.py")]
DIGITS = "--gin_file=gin/digits_supervised.gin"


def run_main(directory, *flags):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    return subprocess.run(
        [*COMMAND, *flags], cwd=directory, env=environment, capture_output=True, text=True
    )


def test_help_does_not_import_tensorflow():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--gin_file" in process.stdout and "tensorflow" not in process.stderr


def test_sample_imports_only_what_it_needs(tmp_path):
    flags = "--mode=sample", f"--workdir={FORMAT_1 / 'wasserstein'}", f"--out={tmp_path}"
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *flags, "--verbosity=1"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "bayesgan_tf.serving.samples" in imports
    for name in "tensorflow_probability", "tensorflow_datasets", "bayesgan_tf.evaluation":
        assert name not in imports


def test_import_changes_no_global_setting():
    """Devices can be configured only until TensorFlow's first operation, so none may have run."""
    script = """if True:
        import logging, os, keras, tensorflow as tf, tensorflow_probability as tfp
        tfp.mcmc.TransitionKernel  # TFP loads lazily.
        def read_settings():
            return [
                dict(os.environ), tf.get_logger().level, logging.getLogger().filters[:],
                keras.config.dtype_policy().name, tf.config.optimizer.get_jit(),
                tf.config.optimizer.get_experimental_options(), tf.config.functions_run_eagerly(),
                tf.config.threading.get_intra_op_parallelism_threads(),
                tf.config.get_visible_devices(),
            ]
        before = read_settings()
        from bayesgan_tf import *
        assert read_settings() == before
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2)
    """
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Pass --gin_file"),
        (["--gin_file=nope.gin"], "There is no gin file nope.gin"),
        ([DIGITS, "--gin_param=Sampler.step_sise = 1"], "step_sise"),
        ([DIGITS, "--gin_param=stepz = 1"], "Nothing refers to 'stepz'"),
        ([DIGITS, "--data=no/such/directory"], "no/such/directory"),
        ([DIGITS, "--gin_param=import helpers.tfds", "--data=unreachable"], "Cannot download"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_command_prints_one_line_and_writes_nothing(tmp_path, flags, message):
    process = run_main(tmp_path, *flags)
    assert process.returncode == 1 and not process.stdout
    *status_lines, error = process.stderr.splitlines()
    assert message in error and len(status_lines) == (message == "Cannot download")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="Uses SIGTERM.")
def test_terminated_run_saves_resumes_and_rejects_another_seed(tmp_path):
    workdir = tmp_path / "runs/digits_supervised"
    metrics = workdir / "metrics.jsonl"
    process = subprocess.Popen([*COMMAND, DIGITS, "--steps=1000000", "--seed=3"], cwd=tmp_path)
    while process.poll() is None and not (metrics.exists() and metrics.read_text()):
        time.sleep(0.1)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 130
    step = json.loads(metrics.read_text().splitlines()[-1])["step"]

    resumed = run_main(tmp_path, f"--workdir={workdir}", f"--steps={step + 5}")
    assert f"from step {step}." in resumed.stderr
    assert json.loads(resumed.stdout) == json.loads((workdir / "results.json").read_text())
    assert json.loads(resumed.stdout)["step"] == step + 5

    refused = run_main(tmp_path, DIGITS)
    assert refused.returncode == 1 and len(refused.stderr.splitlines()) == 1
    assert "Experiment.seed was 3, and is 0" in refused.stderr
