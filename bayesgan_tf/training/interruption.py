"""Converts SIGINT and SIGTERM to a request to stop."""

import contextlib
import signal
from collections.abc import Iterator
from typing import Any

# Windows has SIGBREAK, the only signal that a parent process can send there without killing.
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGBREAK", signal.SIGTERM)}


class Interruption:
    """Within `handle_signals`, a signal only sets `is_requested`, so steps and saves complete."""

    def __init__(self) -> None:
        self.is_requested = self._is_cancelable = False

    @contextlib.contextmanager
    def handle_signals(self) -> Iterator[None]:
        handlers = {number: signal.signal(number, self._request_stop) for number in _STOP_SIGNALS}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    @contextlib.contextmanager
    def allow_cancel(self) -> Iterator[None]:
        """Marks slow work, such as scoring, that a signal cancels immediately."""
        with contextlib.suppress(KeyboardInterrupt):
            try:
                self._is_cancelable = True
                yield
            finally:
                self._is_cancelable = False

    def _request_stop(self, *_: Any) -> None:
        self.is_requested = True
        if self._is_cancelable:
            self._is_cancelable = False
            raise KeyboardInterrupt
