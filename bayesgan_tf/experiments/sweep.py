"""Runs the paper's experiments, and builds all its tables and figures.

    python -m bayesgan_tf.experiments.sweep [STUDY ...]

It first prints the data that it needs and its estimated time. It can be interrupted at any time.
Running it again resumes.
"""

import argparse
import dataclasses
import sys
from collections.abc import Mapping
from pathlib import Path

from bayesgan_tf.experiments.jobs import Job, SamplerFiguresJob, TrainingJob, run_jobs
from bayesgan_tf.experiments.preflight import run_preflight
from bayesgan_tf.experiments.studies import METHODS, SCALES, STUDIES, Run

_SAMPLER_STUDY = "samplers"  # Figures 2 and 3, which train no network.
_STUDY_NAMES = _SAMPLER_STUDY, *STUDIES


def main(arguments: list[str] | None = None) -> int:
    parser = _create_parser()
    options = parser.parse_args(arguments)
    if unknown := set(options.studies) - set(_STUDY_NAMES):
        parser.error(f"There is no study {unknown.pop()!r}. Choose from {', '.join(_STUDY_NAMES)}.")
    directory = options.sweep_directory or Path("runs", f"sweep_{options.scale}")
    studies = {
        study: _create_jobs(study, directory, options) for study in options.studies or _STUDY_NAMES
    }
    all_jobs = dict.fromkeys(job for jobs in studies.values() for job in jobs)
    pending = dict.fromkeys(job for job in all_jobs if not job.is_complete())
    print(f"{len(all_jobs) - len(pending)} of {len(all_jobs)} runs are complete.", file=sys.stderr)
    if options.list:
        print("\n".join(str(job.workdir) for job in pending))
        return 0
    all_succeeded = True
    try:
        if not options.report_only:
            by_study = {
                study: {job: run for job, run in jobs.items() if job in pending}
                for study, jobs in studies.items()
            }
            run_preflight(by_study, options.inception, options.jobs, not options.skip_estimate)
            if options.estimate_only:
                return 0
            all_succeeded = run_jobs(list(pending), options.jobs)
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Run again to resume from each run's last checkpoint.", file=sys.stderr)
        return 130
    for study, jobs in studies.items():
        if jobs or options.studies:
            print(_report_study(study, jobs, directory))
    return 0 if all_succeeded else 1


def _report_study(study: str, jobs: Mapping[Job, Run | None], sweep_directory: Path) -> str:
    from bayesgan_tf.experiments import report  # It imports TensorFlow.

    complete = {job: run for job, run in jobs.items() if job.is_complete()}
    for job in complete:
        if isinstance(job, SamplerFiguresJob):
            return report.write_sampler_report(job.get_figure_paths(), sweep_directory)
    return report.write_report(study, list(filter(None, complete.values())), sweep_directory)


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_option = parser.add_argument
    add_option("studies", nargs="*", help=f"any of {', '.join(_STUDY_NAMES)}; by default, all")
    add_option("--scale", choices=SCALES, default="small")
    add_option("--folder", dest="sweep_directory", type=Path, help="by default, runs/sweep_<scale>")
    add_option("--jobs", type=_parse_count, default=1, help="concurrent runs, which split the CPUs")
    add_option("--inception", default="tfgan", help="as for training")
    add_option("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    add_option(
        "--settings",
        nargs="+",
        default=[""],
        help="select the runs that match any of these, such as 'svhn', '4000 labels' or 'D = 100'",
    )
    add_option("--seeds", type=_parse_count, help="overrides the scale's number of seeds")
    add_option("--steps", type=_parse_count, help="overrides the scale's number of steps")
    add_option("--gin_file", action="append", default=[], help="added to every run")
    add_option("--gin_param", action="append", default=[], help="added to every run")
    add_mode = parser.add_mutually_exclusive_group().add_argument
    add_mode("--estimate_only", action="store_true", help="only print the data and the time needed")
    add_mode("--skip_estimate", action="store_true", help="train without timing the configs first")
    add_option("--list", action="store_true", help="only list the incomplete runs")
    add_mode("--report_only", action="store_true", help="only report on the complete runs")
    return parser


def _parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive integer, not {text!r}")
    return int(text)


def _create_jobs(
    study: str, sweep_directory: Path, options: argparse.Namespace
) -> dict[Job, Run | None]:
    """Returns the study's selected jobs, each with its training run if it has one."""
    if study != _SAMPLER_STUDY:
        runs = _select_runs(study, options)
        return {_create_training_job(run, sweep_directory, options): run for run in runs}
    is_selected = "fhmc" in options.methods and "" in options.settings
    if not (is_selected or study in options.studies):
        return {}
    flags = (f"--steps={options.steps}",) if options.steps else ()
    return {SamplerFiguresJob(sweep_directory / study, flags): None}


def _select_runs(study: str, options: argparse.Namespace) -> list[Run]:
    """Returns the study's runs in seed order, so that a partial sweep covers every table cell."""
    scale = SCALES[options.scale]
    scale = dataclasses.replace(
        scale,
        seeds={name: options.seeds or count for name, count in scale.seeds.items()},
        steps={name: options.steps or count for name, count in scale.steps.items()},
    )
    runs = [
        run
        for run in STUDIES[study](scale)
        if run.method in options.methods
        and any(text in f"{run.data}, {run.setting}" for text in options.settings)
    ]
    return sorted(runs, key=lambda run: run.seed)


def _create_training_job(run: Run, sweep_directory: Path, options: argparse.Namespace) -> Job:
    inception = options.inception if run.study == "generation" else "none"
    flags = (
        *run.flags,
        *(f"--gin_file={file}" for file in options.gin_file),
        *(f"--gin_param={binding}" for binding in options.gin_param),
        f"--inception={inception}",
    )
    required_score = "step" if inception == "none" else "fid"
    return TrainingJob(sweep_directory / run.name, flags, required_score)


if __name__ == "__main__":
    sys.exit(main())
