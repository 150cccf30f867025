import contextlib
import http.server
import signal
import threading
import time

import pytest
from huggingface_hub import constants

from bayesgan_tf.evaluation import downloads


@pytest.fixture(autouse=True)
def _handle_sigint():
    """A test process that was started in the background inherits an ignored SIGINT."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.fixture(params=["archive", "hub"])
def download(request, monkeypatch, tmp_path):
    """A function that downloads from the server at a URL, with either client."""

    def download_from_hub(url):
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", downloads.TIMEOUT_SECONDS)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        monkeypatch.setattr(time, "sleep", lambda _: None)  # The client waits between retries.
        downloads.download_hub_file("owner/model", "weights")

    if request.param == "hub":
        return download_from_hub
    return lambda url: downloads.download_archive(url, tmp_path / "weights")


@contextlib.contextmanager
def serve_stalled_file(sends_headers, on_stall=lambda: None):
    """Yields the URL of a server that stops responding, before the headers or before the body."""
    is_closing = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            if sends_headers:
                self.send_response(200)
                self.send_header("Content-Length", "100")
                self.send_header("ETag", '"abc"')
                self.send_header("X-Repo-Commit", "0" * 40)
                self.end_headers()
            if self.command == "GET" or not sends_headers:
                on_stall()
                is_closing.wait(30)

        do_GET = do_HEAD

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            is_closing.set()
            server.shutdown()


@pytest.mark.parametrize("sends_headers", [False, True])
def test_stalled_download_times_out(download, sends_headers, monkeypatch, tmp_path):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.2)
    with serve_stalled_file(sends_headers) as url, pytest.raises(OSError, match="timed out"):
        download(url)
    assert not list(tmp_path.rglob("weights"))


def test_ctrl_c_ends_a_stalled_download(download):
    """The signal is delivered to the server's thread, so it interrupts no system call of ours."""
    start_time = time.monotonic()
    with (
        serve_stalled_file(False, lambda: signal.raise_signal(signal.SIGINT)) as url,
        pytest.raises(KeyboardInterrupt),
    ):
        download(url)
    assert time.monotonic() - start_time < downloads.TIMEOUT_SECONDS / 2
