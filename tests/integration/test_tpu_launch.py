import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="launch.sh needs a POSIX shell.")


def test_dry_run_quotes_the_flags(tmp_path):
    script = Path(__file__).parents[2] / "tpu/launch.sh"
    flag = "--gin_param=load_data.source = '$(touch x); y'"
    command = ["bash", script, "--dry_run", "name", "zone", flag]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    calls, start_script = output.split("# start.sh:\n")
    assert [line.split()[4] for line in calls.splitlines()[1:]] == ["create", "scp", "ssh"]
    assert "--version=v2-alpha-tpuv5-lite" in calls
    assert "--python=3.13 " in start_script and "/venv-3.13/lib/python3.13/" in start_script
    launch_line = start_script.splitlines()[-1]
    stubbed_launch = f"nohup() {{ printf '%s\\n' \"$@\"; }}; {launch_line} wait"
    subprocess.run(["bash", "-c", stubbed_launch], check=True, cwd=tmp_path)
    assert (tmp_path / "train.log").read_text().splitlines()[1:] == ["--tpu=local", flag]
    assert not (tmp_path / "x").exists()
