"""Downloads and prepares a TFDS data set, with timeouts and without worker threads."""

import contextlib
import functools
import io
import logging
import socket
import sys
import urllib.error
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from typing import Any

import requests
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import downloader, extractor

TIMEOUT_SECONDS = 15.0
_MAX_RETRIES = 3  # TFDS's default of 10 backs off for minutes when there is no network.
_NETWORK_ERRORS = (
    requests.RequestException,
    tfds.download.DownloadError,
    urllib.error.URLError,
    TimeoutError,
)


def download_and_prepare(builder: tfds.core.DatasetBuilder, name: str) -> None:
    """Prepares the data set `name`, or raises an `OSError` with the cause and the fix."""
    print(f"Preparing the TFDS set {name!r} in {builder.data_dir}.", file=sys.stderr, flush=True)
    config = tfds.download.DownloadConfig(try_download_gcs=False)
    try:
        with _configure_tfds():
            builder.download_and_prepare(download_config=config)
    except _NETWORK_ERRORS as error:
        raise OSError(
            f"Cannot download the TFDS set {name!r}. Check the network, set TFDS_DATA_DIR to a "
            f"prepared copy, or pass --data=DIRECTORY. ({' '.join(str(error).split())})"
        ) from error
    except Exception as error:  # Each data set's own code runs here, and may raise anything.
        message = f"Cannot prepare the TFDS set {name!r}: {error}"
        instructions = tfds.core.utils.dedent(builder.MANUAL_DOWNLOAD_INSTRUCTIONS or "")
        if instructions not in message:
            message += f"\nIt needs a manual download:\n{instructions}"
        raise OSError(message) from error


class _SynchronousExecutor(Executor):
    """Runs tasks in the calling thread. Ctrl-C cannot stop a pool's threads, which block exit."""

    def submit[T](self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future = Future[T]()
        future.set_result(function(*args, **kwargs))
        return future


def _create_synchronous(worker_class: type, **kwargs: Any) -> Any:
    worker = worker_class(**kwargs)
    worker._executor = _SynchronousExecutor()
    return worker


@contextlib.contextmanager
def _configure_tfds() -> Iterator[None]:
    """Temporarily overrides the attributes of TFDS for which `DownloadConfig` has no setting."""
    overrides = [
        (downloader, "MAX_RETRIES", _MAX_RETRIES),
        (downloader, "_open_url", functools.partial(downloader._open_url, timeout=TIMEOUT_SECONDS)),
        (
            downloader,
            "get_downloader",
            functools.partial(_create_synchronous, downloader._Downloader),
        ),
        (extractor, "get_extractor", functools.partial(_create_synchronous, extractor._Extractor)),
        (logging.getLogger("urllib3.connectionpool"), "disabled", True),  # It logs every retry.
    ]
    with contextlib.ExitStack() as stack:
        for owner, attribute, value in overrides:
            stack.callback(setattr, owner, attribute, getattr(owner, attribute))
            setattr(owner, attribute, value)
        stack.callback(socket.setdefaulttimeout, socket.getdefaulttimeout())
        socket.setdefaulttimeout(TIMEOUT_SECONDS)  # For FTP, which ignores the timeout argument.
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        if not sys.stderr.isatty():  # Progress bars are for terminals only.
            stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        yield
