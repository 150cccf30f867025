"""Scores a run's posterior, or one source of examples against another."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesgan_tf import data
from bayesgan_tf.persistence.migrations import RunRecord
from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.scoring.classification import score_classifier
from bayesgan_tf.scoring.copies import CopyScorer
from bayesgan_tf.scoring.images import ImageScorer, Scoring
from bayesgan_tf.scoring.scores import Score, Scores, format_scores
from bayesgan_tf.scoring.vectors import score_vector_generator, score_vectors
from bayesgan_tf.serving.posterior import Posterior, load


def evaluate_run(
    directory: RunDirectory,
    load_dataset: Callable[[], data.Dataset],
    source: Any,
    scoring: Scoring,
    num_samples: int | None,
    seed: int | None,
) -> dict[str, Any]:
    """Scores the newest checkpoint. Only scores on the run's own data are saved in results.json.

    With that data it also stores a classifier's novelty statistics, if the checkpoint has none.

    Args:
        directory: The run.
        load_dataset: Loads the data with the run's settings.
        source: The source that replaces the run's in those settings, or None.
        scoring: The settings of the image scores.
        num_samples: The number of vectors to generate, or None for the default.
        seed: The seed of the samples, or None for the run's.
    """
    record, posterior = directory.require_checkpoint(), load(directory.path)
    model = posterior.model
    details: dict[str, Any] = {} if seed is None else {"seed": seed}
    dataset = _load_own_data(load_dataset, record, allow_other=source is not None)
    is_own_data = dataset is not None
    if dataset is None:
        dataset = _load_test_data(source, posterior)
        details["source"] = getattr(source, "__name__", source)

    seed = model.seed if seed is None else seed
    scores: Scores = {}
    if scoring.at_end and scoring.applies_to(model, dataset):
        scores = ImageScorer(scoring, dataset).score_model(model, scoring.num_samples, seed)
    scores |= score_classifier(model, dataset, record.data["num_labels"])
    scores |= score_vector_generator(model, dataset, seed, num_samples)
    if is_own_data:
        scores |= CopyScorer(dataset).score_model(model, seed)
    scores = {name: Score(value, protocol | details) for name, (value, protocol) in scores.items()}
    if is_own_data:
        directory.update_novelty_statistics(model, dataset.train)
        return directory.merge_results(int(model.step), scores)
    return {"step": int(model.step)} | format_scores(scores)


def evaluate_sources(
    data_settings: dict[str, Any], generated_source: str, scoring: Scoring, num_samples: int | None
) -> dict[str, Any]:
    """Scores `generated_source` against the real data that `load_data(**data_settings)` gives."""
    settings = dict(data_settings)
    real, generated = data.load_comparable(settings.pop("source"), generated_source, **settings)
    generated = generated.select_random_subset(num_samples or len(generated))
    if isinstance(real.codec, data.VectorCodec):
        vectors = generated.read_evenly_spaced(len(generated))
        return format_scores(score_vectors(real.train, vectors, "train"))
    if scoring.inception == "none":
        raise ValueError("Images are compared through a network, so --inception cannot be none.")
    num_real = scoring.num_real or num_samples or len(real.train) + len(real.test or ())
    scorer = ImageScorer(dataclasses.replace(scoring, num_real=num_real), real)
    return format_scores(scorer.score_images(generated.iterate_batches(), len(generated)))


def _load_own_data(
    load_dataset: Callable[[], data.Dataset], record: RunRecord, allow_other: bool
) -> data.Dataset | None:
    """Returns the data if it is the run's, and otherwise None if `allow_other`."""
    try:
        dataset = load_dataset()
    except ValueError:  # The run's settings, such as `validation_size`, may not fit other data.
        if allow_other:
            return None
        raise
    if record.matches_training_data(dataset) and record.matches_test_data(dataset):
        return dataset
    if allow_other:
        return None
    raise ValueError("The data has changed since the run was trained. Pass it as --data.")


def _load_test_data(source: Any, posterior: Posterior) -> data.Dataset:
    """Loads `source` with the model's codec and class indices. A single split is the test split."""
    dataset = data.load_with_codec(source, posterior.codec)
    indices = {name: index for index, name in enumerate(posterior.classes)}
    if posterior.model.is_classifier and (unknown := sorted(set(dataset.classes) - set(indices))):
        raise ValueError(f"--data has the class {unknown[0]!r}, which the model does not have.")
    label_map = np.array([*(indices.get(name, -1) for name in dataset.classes), -1])

    def map_labels(split: data.Split) -> data.Split:
        return dataclasses.replace(split, labels=label_map[split.labels])

    train = map_labels(dataset.train)
    if dataset.test is None:
        return data.Dataset(train, train, posterior.classes, "all")
    return data.Dataset(train, map_labels(dataset.test), posterior.classes, dataset.test_name)
