"""IS, FID, KID, precision and recall of generated images."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
from tqdm import tqdm

from bayesgan_tf.checks import require_positive_integers
from bayesgan_tf.data import Dataset, ImageCodec, storage
from bayesgan_tf.evaluation import distances
from bayesgan_tf.evaluation.inception import load_inception
from bayesgan_tf.models import BayesianGAN
from bayesgan_tf.models.devices import has_accelerator, resolve_dtype_policy
from bayesgan_tf.scoring.scores import Score, Scores
from bayesgan_tf.scoring.vectors import require_two_examples, score_coverage


@dataclasses.dataclass(frozen=True)
class Scoring:
    """When and how generated images are scored.

    Attributes:
        inception: The network, which `--inception` chooses: see `load_inception`. Or "none".
        at_end: Whether training ends with these scores, and `--mode=eval` includes them.
        num_samples: The number of images to generate, unless `--num_samples` gives another number.
        num_real: The maximum number of real images. By default, as many.
        split: The real images' split: "train", or "test" for the held-out split.
        every: Steps between scores during training, for TensorBoard, or None for none.
        num_samples_on_the_way: The number of images for each of those scores.
        precision: The torchvision network's arithmetic, as for `dcgan_generator`.
    """

    inception: str = "none"
    at_end: bool = False
    num_samples: int = 10_000
    num_real: int | None = None
    split: str = "train"
    every: int | None = None
    num_samples_on_the_way: int = 2000
    precision: str = "auto"

    def __post_init__(self) -> None:
        require_positive_integers(
            self, "num_samples", "num_real", "every", "num_samples_on_the_way"
        )
        if self.split not in ("train", "test"):
            raise ValueError(f"Scoring.split must be 'train' or 'test', not {self.split!r}.")

    def applies_to(self, model: BayesianGAN, dataset: Dataset) -> bool:
        generates_images = isinstance(dataset.codec, ImageCodec) and model.generators is not None
        return generates_images and self.inception != "none" and len(dataset.train) > 1


class ImageScorer:
    """Compares images with the real ones of one data set, through one network."""

    def __init__(self, settings: Scoring, dataset: Dataset) -> None:
        if settings.split == "test" and dataset.test is None:
            raise ValueError("Scoring.split is 'test', but the data has no held-out split.")
        self.settings = settings
        self.real = (
            dataset.train if settings.split == "train" or dataset.test is None else dataset.test
        )
        self.split = "train" if self.real is dataset.train else dataset.test_name
        dtype = resolve_dtype_policy(settings.precision)
        self.inception = load_inception(settings.inception, dtype)
        self.batch_size = 128 if has_accelerator() else 16

    def describe_protocol(self, num_generated: int) -> dict[str, Any]:
        return {
            "network": self.inception.name,
            **self.inception.identity,
            "split": self.split,
            "real_shape": list(self.real.shape),
            "num_real": min(self.settings.num_real or num_generated, len(self.real)),
            "num_generated": num_generated,
        }

    def score_model(self, model: BayesianGAN, num_samples: int, seed: int) -> Scores:
        """Scores samples as they would be saved, rounded to 8 bits."""
        batches = model.require_generators().stream_samples(num_samples, seed, None)
        codec = ImageCodec(self.real.shape)
        rounded = (codec.encode_rows(codec.decode_rows(batch))[0] for batch in batches)
        return self.score_images(rounded, num_samples)

    def score_images(self, batches: Iterable[np.ndarray], count: int) -> Scores:
        """Scores `count` images in [-1, 1]."""
        protocol = self.describe_protocol(count)
        require_two_examples(protocol["num_real"], count)
        real = self.load_real_features(protocol["num_real"])
        logits: list[np.ndarray] = []

        def iterate_features() -> Iterator[np.ndarray]:
            for row, row_logits in self.compute_features(
                batches, count, "Scoring generated images"
            ):
                logits.append(row_logits)
                yield row

        def create_score(value: Any, **method: Any) -> Score:
            return Score(float(value), protocol | method)

        with storage.store_temporarily(iterate_features(), count) as generated:
            splits = distances.compute_inception_scores(np.stack(logits))
            logits.clear()
            return {
                "fid": create_score(distances.compute_fid(real, generated)),
                "kid": create_score(
                    distances.compute_kid(real, generated), block_size=distances.KID_BLOCK_SIZE
                ),
                "inception_score": create_score(np.mean(splits), each_split=splits),
                **score_coverage(real, generated, protocol),
            }

    def load_real_features(self, count: int) -> storage.DiskArray:
        """Returns the features of up to `count` real images, from the cache if it has them."""
        real = self.real.select_random_subset(count)

        def write_features(file: IO[bytes]) -> None:
            rows = self.compute_features(
                real.iterate_batches(), len(real), "Scoring real images, once"
            )
            storage.write_rows(file, (features for features, _ in rows), len(real))

        network = {key: value for key, value in self.inception.identity.items() if key != "origin"}
        return storage.load_cached(
            (network, real.shape, storage.compute_digest(real.iterate_batches())), write_features
        )

    def compute_features(
        self, batches: Iterable[np.ndarray], count: int, description: str
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields each image's features and logits."""
        images = itertools.chain.from_iterable(batches)
        progress = tqdm(images, description, count, leave=False, disable=None)
        for batch in itertools.batched(progress, self.batch_size, strict=False):
            yield from zip(*self.inception(np.stack(batch)), strict=True)
