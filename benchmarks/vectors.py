"""Generates rows of scikit-learn's small tables, at two temperature schedules.

    python benchmarks/vectors.py [--output_directory=runs/vectors_benchmark]

"cold" is the default, and "warm" is the synthetic clusters' schedule. Running it again resumes.
"""

import argparse
import io
import os
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KDTree

from bayesgan_tf import config, load
from bayesgan_tf.experiments.artifacts import write_artifact
from bayesgan_tf.serving import Posterior

TABLES = "iris", "wine", "diabetes", "breast_cancer", "digits"
SCHEDULES = {"cold": [], "warm": ["by_source.other = @temperature/Anneal()"]}


def compute_novelty(posterior: Posterior, train: np.ndarray, test: np.ndarray) -> float:
    """The samples' median distance to the training rows over the held-out rows'. Copies give 0."""
    train, test, generated = (
        posterior.codec.encode_rows(rows)[0] for rows in (train, test, posterior.generate(1000))
    )
    tree = KDTree(train)
    return np.median(tree.query(generated)[0]) / np.median(tree.query(test)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output_directory", type=Path, default=Path("runs/vectors_benchmark"))
    directory = parser.parse_args().output_directory
    for table in TABLES:
        rows = getattr(datasets, f"load_{table}")().data
        train, test = train_test_split(rows, test_size=0.4, random_state=0)
        np.savez(buffer := io.BytesIO(), x=train, x_test=test)
        source = write_artifact(directory / f"{table}.npz", buffer.getvalue())
        for schedule, bindings in SCHEDULES.items():
            source_binding = f"load_data.source = {str(source)!r}"
            config.parse_config(["synthetic_fhmc.gin"], [source_binding, *bindings])
            results = config.create_run().train(workdir := directory / f"{table}_{schedule}")
            scores = [results[name] for name in ("js_divergence", "precision", "recall")]
            scores.append(compute_novelty(load(workdir), train, test))
            cells = " | ".join(f"{score:.2f}" for score in scores)
            print(f"| {table}, {train.shape} | {schedule} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
