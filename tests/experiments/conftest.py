from concurrent import futures

import pytest

from bayesgan_tf.experiments import preflight


@pytest.fixture
def preflight_in_process(monkeypatch):
    """Runs the preflight's calls in a thread, which has TensorFlow and the test's patches."""
    monkeypatch.setattr(preflight, "_create_executor", lambda _: futures.ThreadPoolExecutor(1))
