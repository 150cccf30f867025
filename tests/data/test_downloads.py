import functools
import http.server
import signal
import socket
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import helpers.tfds
import pytest
import tensorflow_datasets as tfds
from PIL import Image
from tensorflow_datasets.core.download import downloader

from bayesgan_tf import data
from bayesgan_tf.data import downloads


@pytest.fixture
def silent_server(monkeypatch):
    """Accepts connections and never responds."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        monkeypatch.setenv("TEST_SERVER_PORT", str(server.getsockname()[1]))
        yield server


def test_archive_is_downloaded_and_extracted(tmp_path, monkeypatch):
    with (
        zipfile.ZipFile(tmp_path / "images.zip", "w") as archive,
        archive.open("image.png", "w") as file,
    ):
        Image.new("RGB", (5, 4), "white").save(file, "PNG")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setenv("TEST_SERVER_PORT", str(server.server_port))
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert data.load_data("loopback").shape == (4, 5, 3)


def test_silent_server_times_out_after_a_status_line(silent_server, monkeypatch, capsys):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.05)
    original_attributes = dict(vars(downloader))
    with pytest.raises(OSError, match=r"Cannot download .* Check the network.* timed out"):
        data.load_data("loopback")
    output = capsys.readouterr()
    assert output.err.startswith("Preparing the TFDS set 'loopback'") and not output.out
    assert vars(downloader) == original_attributes and socket.getdefaulttimeout() is None


@pytest.mark.skipif(sys.platform == "win32", reason="Sends SIGINT.")
def test_sigint_ends_a_stalled_download(silent_server):
    script = """if True:
        import signal, sys
        sys.path.append(sys.argv[1])
        import helpers.tfds
        from bayesgan_tf import data
        signal.signal(signal.SIGINT, signal.default_int_handler)
        data.load_data("loopback")
    """
    command = [sys.executable, "-c", script, Path(helpers.tfds.__file__).parents[1]]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            with silent_server.accept()[0]:
                process.send_signal(signal.SIGINT)
                _, stderr = process.communicate(timeout=downloads.TIMEOUT_SECONDS - 1)
        finally:
            process.kill()
    assert "KeyboardInterrupt" in stderr


def test_refused_connection_is_a_network_error():
    with pytest.raises(OSError, match="Cannot download the TFDS set 'unreachable'"):
        data.load_data("unreachable")


@pytest.mark.parametrize("has_other_files", [False, True])
def test_manual_download_instructions_are_complete(has_other_files):
    builder = tfds.builder("imagenet2012")
    manual_directory = Path(builder.data_dir_root, "downloads", "manual")
    if has_other_files:
        manual_directory.mkdir(parents=True)
        (manual_directory / "other.zip").touch()
    with pytest.raises(OSError) as caught:
        data.load_data("imagenet2012")
    message = " ".join(str(caught.value).split())
    assert message.count(" ".join(builder.MANUAL_DOWNLOAD_INSTRUCTIONS.split())) == 1
    assert str(manual_directory) in message and "Check the network" not in message
