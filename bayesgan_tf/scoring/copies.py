"""Whether generated images lie nearer to the training images than held-out images do."""

import functools
import sys
from typing import Any

import numpy as np
from tqdm import tqdm

from bayesgan_tf.data import Dataset, ImageCodec
from bayesgan_tf.evaluation import copies
from bayesgan_tf.models import BayesianGAN
from bayesgan_tf.scoring.scores import Score, Scores

_BATCH_SIZE = 256
_METHOD = (
    f"a copy's nearest training image is at less than {copies.COPY_RATIO} times the median "
    f"distance of the next {copies.NEIGHBOR_COUNT}, over shifts and mirroring"
)


class CopyScorer:
    """Compares samples with the training images of `dataset`, which it reads once, on first use."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        train, test = dataset.train, dataset.test
        has_held_out = test is not None and copies.has_enough_held_out(len(test), len(train))
        self._held_out = test if has_held_out else None

    def score_model(self, model: BayesianGAN, seed: int) -> Scores:
        """Warns if the samples are copies. Returns no scores if the model generates no images."""
        train, codec = self.dataset.train, self.dataset.codec
        generates_images = model.generators is not None and isinstance(codec, ImageCodec)
        if not generates_images or len(train) < copies.MIN_TRAIN_COUNT:
            return {}
        batches = model.require_generators().stream_samples(copies.MAX_QUERY_COUNT, seed, None)
        ratios = [self._index.find_matches(codec.decode_rows(batch)).ratios for batch in batches]
        report = copies.compare_ratios(np.concatenate(ratios), self._held_out_ratios)
        if report.is_copying:
            tqdm.write(self._format_warning(report, int(model.step)), sys.stderr)
        protocol = self._describe_protocol()
        return {name: Score(value, protocol) for name, value in report._asdict().items()}

    @functools.cached_property
    def _index(self) -> copies.ImageIndex:
        return copies.ImageIndex(self.dataset.train.iterate_batches())

    @functools.cached_property
    def _held_out_ratios(self) -> np.ndarray:
        split = self.dataset.train if self._held_out is None else self._held_out
        indices = copies.choose_query_indices(len(split))
        matches = (
            self._index.find_matches(split.read_rows(rows), None if self._held_out else rows)
            for rows in np.array_split(indices, -(-len(indices) // _BATCH_SIZE))
        )
        return np.concatenate([match.ratios for match in matches])

    def _describe_protocol(self) -> dict[str, Any]:
        return {
            "split": self.dataset.test_name if self._held_out else "train, leave-one-out",
            "num_train": len(self.dataset.train),
            "num_held_out": len(self._held_out_ratios),
            "num_generated": copies.MAX_QUERY_COUNT,
            "method": _METHOD,
        }

    def _format_warning(self, report: copies.CopyReport, step: int) -> str:
        baseline = "held-out images" if self._held_out else "training images (leave-one-out)"
        return (
            f"Warning: at step {step:,}, {report.copy_fraction:.1%} of the samples are copies of "
            f"training images, against {report.held_out_copy_fraction:.1%} of the {baseline}. "
            "Train for fewer steps, or on more images."
        )
