"""Measures each mode of the command as a whole process: its wall time and its peak memory.

    python benchmarks/modes.py WORKDIR [--counts 100 50000] [--modes sample predict export eval]

WORKDIR holds a trained run on images, which for `predict` must be a classifier. Each count uses a
copy of it and an empty cache. `predict` reads the files that `sample` writes. The first row is
`import tensorflow` alone, the lower bound of every mode.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from measurement import MAIN_SCRIPT, measure_process

FLAG_TEMPLATES = {
    "sample": ["--num_samples={count} --out=x.npy", "--num_samples={count} --out=pngs"],
    "predict": ["--data=x.npy --out=p.csv", "--data=pngs --out=p.csv"],
    "export": ["--out=saved_model"],
    "eval": ["--inception=none", "--num_samples={count} --inception=torchvision"],
}


def print_measurement(label: str, arguments: list[str], directory: str) -> None:
    seconds, peak_gigabytes = measure_process(arguments, directory)
    print(f"| {label} | {seconds:.1f} s | {peak_gigabytes:.2f} GB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[100, 50_000])
    parser.add_argument("--modes", nargs="+", default=list(FLAG_TEMPLATES), choices=FLAG_TEMPLATES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        arguments = ["-c", "import tensorflow"]
        measure_process(arguments, directory)  # Fills the page cache, as it is for the later rows.
        print_measurement(" | import tensorflow", arguments, directory)
    for count in options.counts:
        with tempfile.TemporaryDirectory() as directory:
            shutil.copytree(options.workdir, Path(directory, "run"))
            for mode in options.modes:
                for template in FLAG_TEMPLATES[mode]:
                    flags = [f"--mode={mode}", *template.format(count=count).split()]
                    arguments = [MAIN_SCRIPT, "--workdir=run", *flags]
                    print_measurement(f"{count:,} | {' '.join(flags)}", arguments, directory)


if __name__ == "__main__":
    main()
