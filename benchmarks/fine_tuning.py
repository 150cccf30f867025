"""Compares `--init_from` with training from scratch, on a few images of unseen classes.

    python benchmarks/fine_tuning.py WORKDIR [--steps=150] [--seeds=3] [--inception=torchvision]

WORKDIR is a run on some of a data set's classes (`load_data.classes`). Both methods train its
networks with the same settings and the same number of steps, so they take the same time. A
classifier is scored on the other classes' test images, and a generator by its FID against them.
Running it again resumes.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from measurement import MAIN_SCRIPT

import bayesgan_tf
from bayesgan_tf import config, data
from bayesgan_tf.persistence.run_directory import RunDirectory


def write_unseen_classes(workdir: Path, path: Path, image_count: int, seed: int) -> None:
    """Saves `image_count` training images of the classes that the run lacks, and their test set."""
    record = RunDirectory(workdir).require_checkpoint()
    source = config.read_bindings(record.config)["load_data.source"]
    codec = data.codec_from_config(record.data["codec"])
    names = [
        n for n in data.load_with_codec(source, codec).classes if n not in record.data["classes"]
    ]
    dataset = data.load_with_codec(source, codec, names)
    rows = data.choose_labeled(dataset.train.labels, image_count, seed, balance=True)
    arrays = {}
    for suffix, split in ("", dataset.train.select_rows(rows)), ("_test", dataset.test):
        arrays[f"x{suffix}"] = codec.decode_rows(split.read_rows(np.arange(len(split))))
        arrays[f"y{suffix}"] = np.array(names)[split.labels]
    np.savez(path, **arrays)


def train_run(workdir: Path, *flags: str) -> dict[str, float]:
    command = [sys.executable, MAIN_SCRIPT, f"--workdir={workdir}", *flags]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--images", type=int, default=300)
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--inception", default="torchvision")
    parser.add_argument("--num_samples", type=int, default=1000)
    parser.add_argument("--output_directory", type=Path, default=Path("runs/fine_tuning"))
    options = parser.parse_args()
    if bayesgan_tf.load(options.workdir).model.is_classifier:
        score_names = ["test_error", "test_nll"]
        flags = ["--inception=none", "--gin_file=photo_augmentation.gin"]
    else:
        score_names = ["fid", "kid"]
        flags = [f"--inception={options.inception}", f"--num_samples={options.num_samples}"]
        flags.append("--gin_param=Scoring.split = 'test'")

    results: dict[str, list[dict[str, float]]] = {"init_from": [], "from_scratch": []}
    for seed in range(options.seeds):
        directory = options.output_directory / f"{options.workdir.name}_{options.steps}_{seed}"
        directory.mkdir(parents=True, exist_ok=True)
        write_unseen_classes(options.workdir, directory / "data.npz", options.images, seed)
        new_flags = [f"--init_from={options.workdir}", f"--data={directory / 'data.npz'}"]
        new_flags += [f"--gin_param=steps = {options.steps}", f"--seed={seed}"]
        results["init_from"].append(train_run(directory / "init_from", *new_flags, *flags))
        # A config.gin holds every setting of its run, but not the initial weights.
        same_settings = f"--gin_file={directory / 'init_from/config.gin'}"
        results["from_scratch"].append(train_run(directory / "from_scratch", same_settings, *flags))
    for method, runs in results.items():
        for name in score_names:
            values = [run[name] for run in runs]
            seed_values = ", ".join(f"{value:.4g}" for value in values)
            print(f"| {method} | {name} | {statistics.mean(values):.4g} | {seed_values} |")


if __name__ == "__main__":
    main()
