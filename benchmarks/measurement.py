"""Measures the wall time and the peak memory of a Python process."""

import math
import os
import subprocess
import sys
import time
from pathlib import Path

MAIN_SCRIPT = str(Path(__file__).parents[1] / "main.py")


def measure_process(arguments: list[str], directory: str) -> tuple[float, float]:
    """Returns `(seconds, peak_gigabytes)`. `directory` is the working directory and the cache."""
    hub_cache = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
    environment = os.environ | {"XDG_CACHE_HOME": directory, "HF_HOME": hub_cache}
    with (log_path := Path(directory, "log.txt")).open("w") as log:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=directory, env=environment, stdout=log, stderr=log
        )
        exit_status, peak_gigabytes = _wait_for_exit(process)
        seconds = time.perf_counter() - start_time
    if exit_status:
        sys.exit(f"{' '.join(arguments)} failed:\n{log_path.read_text()}")
    return seconds, peak_gigabytes


def get_peak_gigabytes() -> float:
    """Returns this process's peak resident memory."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 1e9
    import resource

    return _convert_to_gigabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def _wait_for_exit(process: subprocess.Popen[bytes]) -> tuple[int, float]:
    """Returns `(exit_status, peak_gigabytes)`. Windows has no `wait4`, so its peak is NaN."""
    if sys.platform == "win32":
        return process.wait(), math.nan
    _, exit_status, usage = os.wait4(process.pid, 0)
    return exit_status, _convert_to_gigabytes(usage.ru_maxrss)


def _convert_to_gigabytes(max_rss: int) -> float:
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return max_rss * bytes_per_unit / 1e9
