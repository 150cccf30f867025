"""The JS divergence, precision and recall of generated vectors, or of images' features."""

from typing import Any

import numpy as np

from bayesgan_tf.data import Dataset, Split, VectorCodec
from bayesgan_tf.data.storage import Rows
from bayesgan_tf.evaluation import distances, metrics
from bayesgan_tf.models import BayesianGAN
from bayesgan_tf.scoring.scores import Score, Scores

_DEFAULT_NUM_SAMPLES = 5000
_MAX_COVERAGE_ROWS = 10_000  # Precision and recall take time quadratic in the number of rows.


def score_vector_generator(
    model: BayesianGAN, dataset: Dataset, seed: int, num_samples: int | None = None
) -> Scores:
    """Scores the model's samples, or returns no scores if it does not generate vectors."""
    if model.generators is None or not isinstance(dataset.codec, VectorCodec):
        return {}
    generated = model.generate(num_samples or _DEFAULT_NUM_SAMPLES, seed)
    if dataset.test is None:
        return score_vectors(dataset.train, generated, "train")
    return score_vectors(dataset.test, generated, dataset.test_name)


def score_vectors(real: Split, generated: np.ndarray, split_name: str) -> Scores:
    """Compares `generated`, in the networks' units, with at most as many real vectors."""
    vectors = real.select_random_subset(len(generated)).read_evenly_spaced(len(generated))
    require_two_examples(len(vectors), len(generated))
    protocol = {"split": split_name, "num_real": len(vectors), "num_generated": len(generated)}
    method = "Gaussian KDEs on the real data's first two principal components, nats"
    divergence = Score(
        metrics.compute_js_divergence(vectors, generated), protocol | {"method": method}
    )
    return {"js_divergence": divergence} | score_coverage(vectors, generated, protocol)


def score_coverage(real: Rows, generated: Rows, protocol: dict[str, Any]) -> Scores:
    """Computes precision and recall between evenly spaced subsets of equal size."""
    count = min(len(real), len(generated), _MAX_COVERAGE_ROWS)
    subsets = (rows[np.linspace(0, len(rows) - 1, count).astype(int)] for rows in (real, generated))
    precision, recall = distances.compute_precision_and_recall(*subsets)
    method = f"{distances.NEIGHBOR_COUNT} neighbours"
    protocol = protocol | {"num_real": count, "num_generated": count, "method": method}
    return {"precision": Score(precision, protocol), "recall": Score(recall, protocol)}


def require_two_examples(num_real: int, num_generated: int) -> None:
    if min(num_real, num_generated) < 2:
        raise ValueError(
            f"A score needs at least 2 real and 2 generated examples, but has {num_real} real and "
            f"{num_generated} generated."
        )
