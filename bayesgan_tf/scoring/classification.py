"""The errors, class recalls, negative log-likelihood and calibration of a classifier."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesgan_tf.data import Dataset
from bayesgan_tf.evaluation import metrics
from bayesgan_tf.models import BayesianGAN
from bayesgan_tf.scoring.scores import Score, Scores

_METRICS = {
    "error": (metrics.compute_error_percent, "percent"),
    "balanced_error": (
        metrics.compute_balanced_error_percent,
        "percent, the mean over the classes that have examples",
    ),
    "nll": (metrics.compute_negative_log_likelihood, "nats"),
    "calibration_error": (
        metrics.compute_calibration_error,
        f"{metrics.CALIBRATION_BINS} equal bins",
    ),
}


def score_classifier(model: BayesianGAN, dataset: Dataset, num_labels: int) -> Scores:
    """Scores the posterior average, and one network, on every labeled test example.

    Returns no scores if the model is not a classifier or there are no such examples.
    """
    if not model.is_classifier or dataset.test is None or dataset.test.labels.max() < 0:
        return {}
    test = dataset.test.select_rows(np.flatnonzero(dataset.test.labels >= 0))
    protocol = {"split": dataset.test_name, "num_labels": num_labels, "num_examples": len(test)}
    scores = {}
    for prefix, averaged in ("test", True), ("member_test", False):
        probabilities = model.classify_batches(test.iterate_batches(), averaged).probabilities
        networks = model.discriminators.num_members * model.num_draws if averaged else 1
        details = protocol | {"networks": networks}
        for name, (compute_metric, method) in _METRICS.items():
            value = compute_metric(probabilities, test.labels)
            scores[f"{prefix}_{name}"] = Score(value, details | {"method": method})
        if averaged:
            scores["test_class_recall"] = _score_class_recalls(
                probabilities, test.labels, dataset.classes, details
            )
    return scores


def _score_class_recalls(
    probabilities: np.ndarray, labels: np.ndarray, classes: Sequence[str], protocol: dict[str, Any]
) -> Score:
    recalls = metrics.compute_class_recalls(probabilities, labels).tolist()
    counts = dict(zip(classes, np.bincount(labels, minlength=len(classes)).tolist(), strict=True))
    return Score(
        {
            name: value if counts[name] else None
            for name, value in zip(classes, recalls, strict=True)
        },
        protocol | {"method": "fraction, or null without examples", "class_counts": counts},
    )
