import shutil

import tensorflow as tf

from bayesgan_tf.models.devices import describe_devices


def test_gpu_that_tensorflow_cannot_load_is_reported(monkeypatch):
    strategy = tf.distribute.get_strategy()
    monkeypatch.setattr(shutil, "which", lambda name: f"/usr/bin/{name}")
    assert describe_devices(strategy) == "the CPU"
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert "cannot use a GPU" in describe_devices(strategy)
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert describe_devices(strategy) == "the CPU"
