"""Downloads network weights. Each download has a timeout, and Ctrl-C ends it immediately."""

import io
import tarfile
import tempfile
import threading
import urllib.request
from collections.abc import Callable
from concurrent import futures
from pathlib import Path

TIMEOUT_SECONDS = 20.0
_SIGNAL_CHECK_SECONDS = 0.1


def download_archive(url: str, directory: Path) -> None:
    """Extracts the tar archive at `url` to `directory`, which exists only once it is complete."""

    def read_response() -> bytes:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            return response.read()  # Raises if the transfer is truncated.

    content = io.BytesIO(_call_interruptibly(read_response))
    with (
        tarfile.open(fileobj=content) as archive,
        tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory,
    ):
        extracted = Path(temporary_directory, directory.name)
        archive.extractall(extracted, filter="data")
        if not directory.exists():  # Another process may have finished first.
            extracted.rename(directory)


def download_hub_file(repository: str, filename: str) -> Path:
    """Returns the path of a Hugging Face file, which is downloaded unless it is cached.

    The transfer itself has the client's timeout, which HF_HUB_DOWNLOAD_TIMEOUT sets.
    """
    import huggingface_hub  # Slow to import.

    if isinstance(path := huggingface_hub.try_to_load_from_cache(repository, filename), str):
        return Path(path)

    def download_file() -> str:
        # With no network this fails at once, where the download would retry for half a minute.
        url = huggingface_hub.hf_hub_url(repository, filename)
        huggingface_hub.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
        return huggingface_hub.hf_hub_download(repository, filename)

    try:
        return Path(_call_interruptibly(download_file))
    except Exception as error:  # The error types depend on the release's HTTP client.
        raise OSError(error) from error


def _call_interruptibly[T](function: Callable[[], T]) -> T:
    """Calls `function` in a daemon thread, which does not delay the exit after Ctrl-C.

    A signal does not interrupt a DNS look-up, nor a blocked socket or lock on Windows.
    """
    future: futures.Future[T] = futures.Future()

    def store_result() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=store_result, daemon=True).start()
    while not future.done():
        futures.wait([future], _SIGNAL_CHECK_SECONDS)
    return future.result()
