import os
import socket

os.environ["NO_GCE_CHECK"] = "true"
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # Child processes inherit it.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
if "PYTEST_XDIST_WORKER" in os.environ:  # The workers occupy all cores, so thread pools only spin.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")

import bayesgan_tf  # noqa: F401  Enables oneDNN, which must precede TensorFlow's import.

# isort: split
import keras
import pytest
import tensorflow as tf
from helpers.processes import STARTED
from tensorflow_datasets.core import constants

# Tests run on the CPU, which is split in two for those of tf.distribute.
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)


def pytest_addoption(parser):
    parser.addoption(
        "--kills", type=int, default=3, help="How many times test_faults.py kills its run."
    )


@pytest.fixture(autouse=True)
def _isolate_test(tmp_path_factory, monkeypatch):
    keras.utils.set_random_seed(0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("TFDS_DATA_DIR", data_dir := str(tmp_path_factory.mktemp("tfds")))
    monkeypatch.setattr(constants, "DATA_DIR", data_dir)  # TFDS reads the variable on import.
    monkeypatch.setattr(socket, "getaddrinfo", _resolve_loopback_only)
    yield
    while STARTED:
        with STARTED.pop() as process:
            process.kill()


@pytest.fixture(scope="session")
def small_inception(tmp_path_factory):
    """The directory of a SavedModel with the signature of TF-GAN's Inception."""
    from helpers.inception import save_small_inception

    save_small_inception(directory := tmp_path_factory.mktemp("networks") / "small_inception")
    return str(directory)


@pytest.fixture(scope="session")
def mirrored():
    """A strategy over the two virtual CPUs. A second one would reuse its collectives' keys."""
    from bayesgan_tf.training.workers import choose_strategy

    return choose_strategy("mirrored")


def _resolve_loopback_only(host, *arguments, resolve=socket.getaddrinfo, **options):
    assert host == "127.0.0.1", f"A test tried to reach {host}."
    return resolve(host, *arguments, **options)
