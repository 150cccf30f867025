"""Measures how well `novelty` separates unseen classes from those that a classifier was trained on.

    python benchmarks/novelty.py WORKDIR [--split=test]

WORKDIR is a classifier of some of a data set's classes (`load_data.classes`). The validation split
is its `load_data.validation_size` images, against as many training images of the other classes.
"""

import argparse
import os
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import bayesgan_tf

# isort: split
import numpy as np
from sklearn.metrics import roc_auc_score

from bayesgan_tf import config, data
from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.serving import Posterior

RESAMPLE_COUNT = 200


def load_splits(workdir: Path, posterior: Posterior, split_name: str) -> list[data.Split]:
    """Returns held-out images of the run's classes, and images of the other classes."""
    config.parse_config([], [RunDirectory(workdir).require_checkpoint().config])
    dataset = data.load_with_codec(config.get_data_settings()["source"], posterior.codec)
    known = [index for index, name in enumerate(dataset.classes) if name in posterior.classes]
    split = dataset.test if split_name == "test" else dataset.train
    is_known = np.isin(split.labels, known)
    unseen = split.select_rows(np.flatnonzero(~is_known))
    if split_name == "test":
        return [split.select_rows(np.flatnonzero(is_known)), unseen]
    if (own_data := config.load_dataset()).test_name != "validation":
        raise ValueError("--split=validation needs a run with load_data.validation_size.")
    return [own_data.test, unseen.select_random_subset(len(own_data.test))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    options = parser.parse_args()
    posterior = bayesgan_tf.load(options.workdir)
    if posterior.novelty_statistics is None:
        parser.error(f"{options.workdir} has no novelty statistics. Run --mode=eval on it first.")
    splits = load_splits(options.workdir, posterior, options.split)
    is_unseen = np.repeat([False, True], list(map(len, splits)))
    probabilities, uncertainty = posterior.classify_splits(splits)
    without_statistics = Posterior(posterior.model, posterior.codec, posterior.classes)
    baseline = -probabilities.max(axis=1)
    scores = {
        "top probability": baseline,
        "uncertainty": uncertainty,
        "novelty without statistics": without_statistics.score_novelty(splits),
        "novelty": posterior.score_novelty(splits),
    }
    resamples = np.random.default_rng(0).choice(len(is_unseen), (RESAMPLE_COUNT, len(is_unseen)))

    def compute_aurocs(values: np.ndarray) -> np.ndarray:
        return np.array([roc_auc_score(is_unseen[rows], values[rows]) for rows in resamples])

    print(f"{len(splits[0])} images of known classes, and {len(splits[1])} of unseen classes.")
    print("| Score | AUROC | Gain ± bootstrap error | Median, known | Median, unseen |")
    baseline_auroc, baseline_aurocs = roc_auc_score(is_unseen, baseline), compute_aurocs(baseline)
    for name, values in scores.items():
        auroc = roc_auc_score(is_unseen, values)
        error = np.std(compute_aurocs(values) - baseline_aurocs)
        medians = f"{np.median(values[~is_unseen]):.2f} | {np.median(values[is_unseen]):.2f}"
        print(f"| {name} | {auroc:.3f} | {auroc - baseline_auroc:+.3f} ± {error:.3f} | {medians} |")


if __name__ == "__main__":
    main()
