import json
import signal
import subprocess
import sys
import threading
import time
import types

import pytest

from bayesgan_tf.experiments import jobs

FLAGS = ("--seed=0", "--inception=none")
WRITE_RESULTS = "Path('results.json').write_text('{\"step\": 1}')"
WAIT_FOR_SIGNAL = """
import signal, sys, time
def save_and_exit(*_):
    Path("saved").touch()
    sys.exit(130)
if Path.cwd().name == "handler":
    signal.signal(getattr(signal, "SIGBREAK", signal.SIGTERM), save_and_exit)
Path("started").touch()
for _ in range(3000):
    time.sleep(0.01)
"""


@pytest.fixture(autouse=True)
def _handle_sigint():
    """A test process that was started in the background inherits an ignored SIGINT."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.fixture
def set_job_script(monkeypatch):
    """Replaces the training command with Python code that runs in the job's directory."""
    popen = subprocess.Popen

    def set_script(code):
        def start_script(command, **options):
            workdir = next(flag for flag in command if flag.startswith("--workdir="))
            arguments = [sys.executable, "-c", f"from pathlib import Path\n{code}"]
            return popen(arguments, cwd=workdir.removeprefix("--workdir="), **options)

        monkeypatch.setattr(subprocess, "Popen", start_script)

    return set_script


def test_failure_stops_no_other_job_and_names_its_log(tmp_path, set_job_script, capsys):
    set_job_script(f"assert Path.cwd().name != 'a'\n{WRITE_RESULTS}")
    batch = [jobs.TrainingJob(tmp_path / name, FLAGS) for name in "abc"]
    batch.append(jobs.TrainingJob(tmp_path / "d", FLAGS, required_score="fid"))
    assert not jobs.run_jobs(batch, max_workers=2)
    assert [job.is_complete() for job in batch] == [False, True, True, False]
    assert f"Failed: see {tmp_path / 'a' / 'log.txt'}" in capsys.readouterr().err


def test_foreign_log_and_marker_are_kept(tmp_path, set_job_script):
    set_job_script(f"print('output')\n{WRITE_RESULTS}")
    paths = [tmp_path / "log.txt", tmp_path / "finished.json"]
    for path in paths:
        path.write_bytes(b"\xffnotes")
    job = jobs.TrainingJob(tmp_path, FLAGS)
    assert not job.is_complete()
    assert jobs.run_jobs([job], max_workers=1) and job.is_complete()
    assert [path.read_bytes() for path in paths] == [b"\xffnotes"] * 2
    assert (tmp_path / "log_2.txt").read_text() == "output\n"


def test_released_marker_is_valid_until_another_command_completes(tmp_path, set_job_script):
    set_job_script(WRITE_RESULTS)
    (tmp_path / "finished.json").write_text(json.dumps(FLAGS))
    released, other = jobs.TrainingJob(tmp_path, FLAGS), jobs.TrainingJob(tmp_path, FLAGS[:1])
    assert released.is_complete() and not other.is_complete()
    assert jobs.run_jobs([other], max_workers=1)
    assert other.is_complete() and not released.is_complete()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_running_jobs_and_reports_those_that_did_not_save(
    tmp_path, set_job_script, capsys, signal_number
):
    def raise_signal_once_started():
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            if len(list(tmp_path.glob("*/started"))) == 2:
                return signal.raise_signal(signal_number)
            time.sleep(0.01)
        return None

    set_job_script(WAIT_FOR_SIGNAL)
    batch = [jobs.TrainingJob(tmp_path / name, FLAGS) for name in ("handler", "default", "pending")]
    threading.Thread(target=raise_signal_once_started, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        jobs.run_jobs(batch, max_workers=2)
    assert (tmp_path / "handler/saved").exists() and not (tmp_path / "pending").exists()
    (unsaved,) = (line for line in capsys.readouterr().err.splitlines() if "without saving" in line)
    assert unsaved.startswith(str(tmp_path / "default"))


def test_windows_job_has_a_process_group_and_receives_ctrl_break(tmp_path, monkeypatch):
    def create_process(_, creationflags, **options):
        return types.SimpleNamespace(
            creationflags=creationflags, poll=lambda: None, send_signal=sent_signals.append
        )

    sent_signals = []
    monkeypatch.setattr(jobs, "sys", types.SimpleNamespace(platform="win32", executable="python"))
    monkeypatch.setattr(subprocess, "Popen", create_process)
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(signal, "CTRL_BREAK_EVENT", 1, raising=False)
    started = jobs.TrainingJob(tmp_path, FLAGS).start_process(thread_limits={})
    started.request_stop()
    assert (started.process.creationflags, sent_signals) == (0x200, [1])


def test_released_marker_is_valid(tmp_path):
    flags = ("--gin_param=Scoring.num_samples = 100", "--inception=none")
    (tmp_path / "finished.json").write_text(json.dumps(flags))
    assert jobs.TrainingJob(tmp_path, flags).is_complete()
