import pytest
import tensorflow as tf

from bayesgan_tf.training import workers


def test_cpu_machine_does_not_resolve_a_tpu(monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    monkeypatch.delattr(tf.distribute.cluster_resolver, "TPUClusterResolver")
    assert workers.choose_strategy() is tf.distribute.get_strategy()


@pytest.mark.parametrize(
    ("name", "tpu", "tf_config", "message"),
    [
        ("mirrored", "local", "", "--tpu has no effect"),
        ("multi_worker", None, "{}", "need TF_CONFIG"),
        ("auto", None, "{'cluster': 1}", "need TF_CONFIG"),
        ("auto", "local", "", "Cannot start the TPU"),
    ],
)
def test_unavailable_strategy_is_rejected(monkeypatch, name, tpu, tf_config, message):
    monkeypatch.setenv("TF_CONFIG", tf_config)
    with pytest.raises((ValueError, OSError), match=message):
        workers.choose_strategy(name, tpu)
