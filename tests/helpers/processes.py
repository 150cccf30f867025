"""Child processes of the command."""

import contextlib
import os
import socket
import subprocess
import sys
import time

STARTED = []  # conftest.py kills the processes that a failed test leaves running.


def start_command(*flags, **environment):
    """Starts the command in another process, on one thread so that several can share the cores."""
    threads = {"TF_NUM_INTRAOP_THREADS": "1", "OMP_NUM_THREADS": "1"}
    process = subprocess.Popen(
        [sys.executable, "-m", "bayesgan_tf", *flags],
        env=os.environ | threads | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    STARTED.append(process)
    return process


def wait_until(condition, process, poll_seconds=0.02):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(poll_seconds)


def find_free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]
