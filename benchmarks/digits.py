"""Trains on the digits with 100 labels, beside two controls, and tabulates the test errors.

    python benchmarks/digits.py [--seeds=3] [--output_directory=runs/digits_benchmark]

Running it again resumes.
"""

import argparse
import os
import statistics
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from bayesgan_tf import config

MODELS = {
    "fhmc": ("digits_fhmc.gin", []),
    "supervised": ("digits_supervised.gin", []),
    "no_generators": ("digits_fhmc.gin", ["Experiment.generator = None"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--output_directory", type=Path, default=Path("runs/digits_benchmark"))
    options = parser.parse_args()
    for name, (file, bindings) in MODELS.items():
        errors = []
        for seed in range(options.seeds):
            config.parse_config([file], [*bindings, f"Experiment.seed = {seed}"])
            results = config.create_run().train(options.output_directory / f"{name}_{seed}")
            errors.append(results["test_error"])
        seed_errors = ", ".join(f"{error:.1f}" for error in errors)
        print(f"| {name} | {statistics.mean(errors):.1f}% | {seed_errors} |", flush=True)


if __name__ == "__main__":
    main()
