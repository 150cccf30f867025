import json
import multiprocessing

import numpy as np
import pytest
from helpers.runs import read_all_files

from bayesgan_tf.experiments import sweep, timing
from bayesgan_tf.experiments.artifacts import write_artifact
from bayesgan_tf.outputs import MANIFEST_NAME


@pytest.mark.usefixtures("preflight_in_process")
def test_sweep_runs_resumes_and_reports(tmp_path, capsys):
    flags = ["synthetic", f"--folder={tmp_path}", "--steps=4", "--methods=dcgan", "--jobs=2"]
    flags += ["--settings=D = 100, even", "--gin_param=synthetic.num_examples = 300"]
    flags += ["--gin_param=synthetic.dimension = 8", "--inception=none", "--skip_estimate"]
    assert sweep.main([*flags, "--seeds=1"]) == 0
    assert sweep.main([*flags, "--seeds=2"]) == 0
    assert "1 of 2 runs are complete" in capsys.readouterr().err
    scores = [json.loads(p.read_text())["js_divergence"] for p in tmp_path.glob("*/*/results.json")]
    cell = f"D = 8, even | DCGAN | 4 | 2 | {np.mean(scores):.3f} ± {np.std(scores, ddof=1):.3f} |"
    assert cell in (tmp_path / "synthetic.md").read_text("utf-8")
    assert {path.name for path in tmp_path.glob("*.png")} == {"figure_4.png", "figure_5.png"}

    # Without manifests, the directory is as release 0.1.0 left it.
    for manifest in list(tmp_path.rglob(MANIFEST_NAME)):
        manifest.unlink()
    next(tmp_path.glob("*/*seed_0/samples")).joinpath("step_notes.png").touch()
    released_files = read_all_files(tmp_path)
    assert sweep.main([*flags, "--seeds=2"]) == 0
    assert "2 of 2 runs are complete" in capsys.readouterr().err
    assert released_files.items() <= read_all_files(tmp_path).items()
    assert cell in (tmp_path / "synthetic_2.md").read_text("utf-8")

    # A directory that was trained with other settings is rejected, and is not reported.
    assert sweep.main([*flags, "--seeds=1", "--gin_param=step_size = 1"]) == 1
    assert "No run of the synthetic study is complete" in capsys.readouterr().out


def test_missing_inception_network_stops_the_sweep_before_training(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sweep, "run_jobs", lambda *_: pytest.fail("The sweep started its jobs."))
    flags = ["generation", f"--folder={tmp_path}", f"--inception={tmp_path / 'missing'}"]
    assert sweep.main([*flags, "--gin_param=load_data.source = 'digits'"]) == 1
    output = capsys.readouterr()
    assert "Error: Cannot load the Inception network" in output.err
    assert "missing, 4 runs: MISSING" in output.out and not multiprocessing.active_children()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("generation --inception=torchvision --skip_estimate", ["torchvision"]),
        ("generation --inception=torchvision --report_only", []),
        ("generation --inception=torchvision --list", []),
        ("generation --inception=none --skip_estimate", []),
        ("classification --inception=torchvision --skip_estimate --seeds=1", []),
    ],
)
@pytest.mark.usefixtures("preflight_in_process")
def test_inception_is_checked_if_a_job_needs_it(tmp_path, monkeypatch, flags, expected):
    checked = []
    monkeypatch.setattr(timing, "time_inception", checked.append)
    monkeypatch.setattr(sweep, "run_jobs", lambda *_: True)
    assert sweep.main([*flags.split(), f"--folder={tmp_path}"]) == 0
    assert checked == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("", True), ("samplers --settings svhn", True), ("--settings svhn", False),
     ("--methods probgan", False), ("generation", False)],
)  # fmt: skip
def test_sampler_figures_are_selected_by_default(tmp_path, capsys, flags, expected):
    assert sweep.main([f"--folder={tmp_path}", "--list", *flags.split()]) == 0
    assert (str(tmp_path / "samplers") in capsys.readouterr().out.splitlines()) == expected


def test_sampler_figures_are_drawn_until_both_exist(tmp_path, monkeypatch):
    def draw_figures(jobs, _):
        for job in jobs:
            commands.append(job.get_arguments())
            job.workdir.mkdir(exist_ok=True)
            for number in 2, 3:
                write_artifact(tmp_path / f"figure_{number}.png", b"")
        return all(job.record_completion(0) for job in jobs)

    commands, flags = [], ["samplers", f"--folder={tmp_path}", "--steps=9"]
    monkeypatch.setattr(sweep, "run_jobs", draw_figures)
    assert sweep.main(flags) == sweep.main(flags) == 0
    assert commands == [["bayesgan_tf.experiments.sampler_figures", str(tmp_path), "--steps=9"]]
    assert "(figure_3.png)" in (tmp_path / "samplers.md").read_text()
    (tmp_path / "figure_2.png").unlink()
    assert sweep.main(flags) == 0 and len(commands) == 2
