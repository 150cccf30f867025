import json
from types import SimpleNamespace

import numpy as np
import pytest

from bayesgan_tf.data import Dataset, Split, VectorCodec
from bayesgan_tf.scoring.classification import score_classifier
from bayesgan_tf.scoring.scores import format_scores


def test_class_without_test_examples_has_no_recall_and_no_weight():
    labels = np.array([0, 0, 0, 0, 0, 0, 1, 1, -1])
    predictions = np.array([0, 0, 0, 0, 0, 2, 1, 0, 1])
    split = Split(np.eye(3)[predictions], labels, VectorCodec((3,)))
    model = SimpleNamespace(  # Its probabilities are its inputs.
        is_classifier=True,
        discriminators=SimpleNamespace(num_members=1),
        num_draws=1,
        classify_batches=lambda batches, _: SimpleNamespace(probabilities=np.vstack([*batches])),
    )
    scores = score_classifier(model, Dataset(split, split, ("common", "rare", "absent")), 8)
    results = json.loads(json.dumps(format_scores(scores), allow_nan=False))
    assert results["test_class_recall"] == {"common": 5 / 6, "rare": 0.5, "absent": None}
    assert results["test_error"] == 25
    assert results["test_balanced_error"] == pytest.approx(100 * (1 / 6 + 1 / 2) / 2)
    class_counts = results["protocol"]["test_class_recall"]["class_counts"]
    assert class_counts == {"common": 6, "rare": 2, "absent": 0}
