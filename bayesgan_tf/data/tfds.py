"""Image sets from TensorFlow Datasets, by name."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import tensorflow_datasets as tfds

from bayesgan_tf.data.datasets import ClassSelection, Dataset, Split, choose_classes
from bayesgan_tf.data.downloads import download_and_prepare
from bayesgan_tf.data.formats import Target
from bayesgan_tf.data.image_sets import ImageFiles, decode_splits
from bayesgan_tf.data.storage import get_file_signature, load_cached

# If the feature declares opaque uint8 pixels, so many images determine the default size.
_SCAN_LIMIT = 1000


def load_tfds(name: str, target: Target, classes: ClassSelection) -> Dataset:
    """Loads a set, and downloads it if it is not prepared. Decodes only the selected `classes`."""
    builder = _prepare_builder(name)
    features, split_infos = builder.info.features, builder.info.splits
    image_key = _find_feature(features, tfds.features.Image, "image")
    label_key = _find_feature(features, tfds.features.ClassLabel, "label")
    if image_key is None or "train" not in split_infos:
        raise ValueError(f"The TFDS set {name!r} needs an image feature and a train split.")
    class_names = features[label_key].names if label_key else []
    class_indices = choose_classes(class_names, classes)
    directory = Path(builder.data_dir).resolve()
    version = list(map(get_file_signature, sorted(filter(Path.is_file, directory.iterdir()))))
    image_feature = features[image_key]
    if image_feature.np_dtype == np.float32:  # TFDS stores their bytes as an RGBA PNG.
        raise ValueError(f"The TFDS set {name!r} has float pixels, whose range is unknown.")
    is_opaque_uint8 = image_feature.np_dtype == np.uint8 and image_feature.shape[-1] in (1, 3)

    def iterate_feature(split: str, key: str) -> Iterator[Any]:
        decoders = {image_key: tfds.decode.SkipDecoding()}
        config = tfds.ReadConfig(try_autocache=False)
        dataset = builder.as_dataset(split, decoders=decoders, read_config=config)
        batches = dataset.map(lambda example: example[key]).batch(256)
        return itertools.chain.from_iterable(batches.as_numpy_iterator())

    def load_labels(split: str) -> np.ndarray:
        def write_labels(file: IO[bytes]) -> None:
            np.save(file, np.fromiter(iterate_feature(split, label_key), np.int64))

        if label_key is None:
            return np.full(split_infos[split].num_examples, -1)
        return load_cached((directory, split, "labels"), write_labels, version)[:]

    def select_examples(split: str) -> tuple[ImageFiles, np.ndarray]:
        labels = load_labels(split)
        mask = np.isin(labels, [-1, *class_indices] if classes is None else class_indices)
        files = ImageFiles(
            (directory, split, class_indices, classes is None),
            version,
            lambda: map(io.BytesIO, itertools.compress(iterate_feature(split, image_key), mask)),
            int(mask.sum()),
            _SCAN_LIMIT if is_opaque_uint8 else None,
        )
        return files, np.where(labels < 0, -1, np.searchsorted(class_indices, labels))[mask]

    def is_usable_for_testing(split: str) -> bool:
        # Some sets, such as ImageNet, withhold their test labels.
        return split in split_infos and (
            label_key is None or bool(np.isin(load_labels(split), class_indices).any())
        )

    test_name = next(filter(is_usable_for_testing, ("test", "validation")), None)
    files, labels = zip(*map(select_examples, filter(None, ["train", test_name])), strict=True)
    codec, rows = decode_splits(files, target)
    return Dataset(
        Split(rows[0], labels[0], codec),
        Split(rows[1], labels[1], codec) if test_name else None,
        tuple(class_names[index] for index in class_indices),
        test_name or "test",
    )


def _prepare_builder(name: str) -> tfds.core.DatasetBuilder:
    message = f"{name!r} is not a file, a directory or a TFDS data set."
    try:
        builder = tfds.builder(name)
    except tfds.core.DatasetNotFoundError as error:
        raise ValueError(message) from error
    except ValueError as error:  # A malformed name, or an unknown builder config.
        raise ValueError(f"{message} ({str(error).splitlines()[0]})") from error
    if not builder.is_prepared():
        download_and_prepare(builder, name)
    return builder


def _find_feature(
    features: tfds.features.FeaturesDict, feature_type: type, preferred_key: str
) -> Any:
    """Returns the key of a feature of `feature_type`, or None."""
    keys = [key for key, feature in features.items() if isinstance(feature, feature_type)]
    return preferred_key if preferred_key in keys else next(iter(keys), None)
