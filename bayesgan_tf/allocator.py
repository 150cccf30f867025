"""Configures the C library's allocator. Only the command does so, since it owns its process."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # From glibc's malloc.h.
_MEGABYTES = {_TRIM_THRESHOLD: 256, _TOP_PAD: 64, _MMAP_THRESHOLD: 32}


def retain_freed_memory() -> None:
    """Stops glibc from returning a step's tensors to the system, which causes page faults."""
    if platform.libc_ver()[0] == "glibc":
        for setting, megabytes in _MEGABYTES.items():
            ctypes.CDLL(None).mallopt(setting, megabytes * 2**20)
