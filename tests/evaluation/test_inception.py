import contextlib
import http.server
import io
import socket
import tarfile
import threading

import huggingface_hub.constants  # noqa: F401  Reads XDG_CACHE_HOME before a test sets it.
import numpy as np
import pytest
import tensorflow as tf

from bayesgan_tf.evaluation import inception
from bayesgan_tf.evaluation.inception import load_inception

GETADDRINFO = socket.getaddrinfo
IMAGES = np.sin(np.arange(2 * 32 * 32 * 3).reshape(2, 32, 32, 3) ** 1.5 / 900).astype(np.float32)


@contextlib.contextmanager
def serve_model(monkeypatch, body, missing_bytes=0):
    """Serves `body` without its last `missing_bytes` as TF-GAN's model. Yields the paths."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) - missing_bytes])

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setattr(inception, "TFGAN_URL", f"http://127.0.0.1:{server.server_port}/1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield requests
        server.shutdown()


def create_archive(directory):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as tar:
        tar.add(directory, ".")
    return file.getvalue()


def test_tfgan_network_is_downloaded_once(monkeypatch, small_inception):
    with serve_model(monkeypatch, create_archive(small_inception)) as requests:
        load_inception("tfgan")
        features, logits = load_inception("tfgan")(IMAGES)
    assert requests == ["/1?tf-hub-format=compressed"]
    assert (features.shape, logits.shape) == ((2, 16), (2, 1008))
    np.testing.assert_array_equal(features, load_inception(small_inception)(IMAGES)[0])


def test_failed_download_lists_alternatives_and_is_not_cached(monkeypatch, small_inception):
    archive = create_archive(small_inception)
    for body, missing_bytes in (archive, 100), (b"<html>Sign in</html>", 0):
        with (
            serve_model(monkeypatch, body, missing_bytes),
            pytest.raises(OSError, match="inception=torchvision"),
        ):
            load_inception("tfgan")
    with serve_model(monkeypatch, archive):
        assert load_inception("tfgan").name == "tfgan"


def test_saved_model_with_wrong_signature_is_rejected(tmp_path):
    tf.saved_model.save(tf.Module(), str(tmp_path))
    with pytest.raises(OSError, match="pool_3 and logits"):
        load_inception(str(tmp_path))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-3), ("mixed_bfloat16", 0.1)])
def test_torchvision_network_matches_timm(monkeypatch, dtype, tolerance):
    """The expected values are timm 1.0's, in float32. This test downloads 95 MB, once."""
    monkeypatch.setattr(socket, "getaddrinfo", GETADDRINFO)
    try:
        network = load_inception("torchvision", dtype)
    except OSError as error:
        pytest.skip(str(error))
    features, logits = network(IMAGES)
    expected = [[0.6, 0.171, 0.354, 0.0], [1.281, 0.036, 0.144, 0.269]]
    np.testing.assert_allclose(features[:, ::512], expected, atol=tolerance)
    expected = [[-1.595, -0.475, 0.276, -0.067], [0.44, -0.596, 0.521, -0.723]]
    np.testing.assert_allclose(logits[:, ::250], expected, atol=3 * tolerance)


@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
def test_white_shape_has_the_same_features_with_any_channel_count(small_inception, channel_count):
    network, mask = load_inception(small_inception), np.float32(IMAGES[..., :1] > 0)
    images = mask.repeat(channel_count, axis=-1)  # White on mid-gray.
    if channel_count in (2, 4):
        images[..., :-1], images[..., -1:] = 1, 2 * mask - 1  # White on transparent white.
    features = network(images)[0]
    np.testing.assert_array_equal(features, network(mask.repeat(3, axis=-1))[0])
    assert not np.allclose(features, network(np.ones_like(images))[0])
