import json
from types import SimpleNamespace

import numpy as np
import pytest

from bayesgan_tf.data import Dataset, ImageCodec, Split, VectorCodec
from bayesgan_tf.scoring.copies import CopyScorer
from bayesgan_tf.scoring.scores import format_scores

CODEC = ImageCodec((16, 16, 3))
TRAIN, TEST, NEW = np.random.default_rng(0).integers(0, 256, (3, 300, *CODEC.shape), np.uint8)


def create_split(rows, codec=CODEC):
    return Split(rows, np.full(len(rows), -1), codec)


def create_model(images):
    """Returns a stub whose samples are `images`."""
    generators = SimpleNamespace(stream_samples=lambda *_: [CODEC.encode_rows(images)[0]])
    return SimpleNamespace(generators=generators, require_generators=lambda: generators, step=7)


@pytest.mark.parametrize(
    ("test", "split_name"),
    [(TEST, "validation"), (TEST[:5], "train, leave-one-out"), (None, "train, leave-one-out")],
)
def test_only_copies_cause_a_warning(test, split_name, capsys):
    held_out = None if test is None else create_split(test)
    scorer = CopyScorer(Dataset(create_split(TRAIN), held_out, (), "validation"))
    results = json.loads(json.dumps(format_scores(scorer.score_model(create_model(NEW), 0))))
    assert results["copy_fraction"] == results["held_out_copy_fraction"] == 0
    assert results["is_copying"] is False and capsys.readouterr().err == ""
    assert results["protocol"]["copy_fraction"]["split"] == split_name

    assert scorer.score_model(create_model(TRAIN[:, :, ::-1]), 0)["is_copying"].value is True
    assert "at step 7, 100.0% of the samples are copies" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("train", "model"),
    [
        (create_split(TRAIN[:2]), create_model(NEW)),
        (create_split(np.ones((9, 4)), VectorCodec((4,))), create_model(NEW)),
        (create_split(TRAIN), SimpleNamespace(generators=None)),
    ],
    ids=["two_images", "vectors", "no_generators"],
)
def test_inapplicable_run_has_no_scores(train, model):
    assert CopyScorer(Dataset(train, None, ())).score_model(model, 0) == {}
