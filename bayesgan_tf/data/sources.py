"""Loads the data that a name or a path refers to, for training or for a trained model."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesgan_tf.data import toy
from bayesgan_tf.data.arrays import from_arrays
from bayesgan_tf.data.codecs import Codec, ImageCodec
from bayesgan_tf.data.datasets import ClassSelection, Dataset, Split, choose_classes
from bayesgan_tf.data.directories import load_directory, load_image_files
from bayesgan_tf.data.formats import ImageOptions, ImageSize, Target
from bayesgan_tf.data.listing import has_image_suffix
from bayesgan_tf.data.npz import read_arrays
from bayesgan_tf.data.outliers import compress_outlier_columns

type Source = str | Callable[[], Dataset]

_BUILT_IN: dict[str, Callable[[], Dataset]] = {"digits": toy.digits, "synthetic": toy.synthetic}
_INCEPTION_SIDE = 299


def load_data(
    source: Source,
    image_size: ImageSize = None,
    classes: ClassSelection = None,
    validation_size: int = 0,
    resize: str = "pad",
    num_channels: int | None = None,
    compress_outliers: bool = True,
) -> Dataset:
    """Loads a data set for training, and fits its codec.

    Args:
        source: A directory of images, a .npy or .npz file, "digits", "synthetic", a TFDS name, or
            a function that returns a `Dataset`. An existing path takes precedence over a name.
        image_size: The side of a square, `(height, width)` or `(height, width, channels)`. By
            default, images of one size up to 128 pixels keep it, and others get at most 64.
        classes: The classes to keep: their names, or a number of evenly spaced ones.
        validation_size: The number of training examples to hold out in place of the test split.
            They are the same for every seed.
        resize: For images of another aspect ratio, "pad" keeps the whole image and adds borders
            of its median color, and "crop" keeps its center.
        num_channels: Converts images to grayscale (1) or RGB (3). By default, they keep all.
        compress_outliers: Whether a vector column with a few extreme values gets logarithmic tails.
    """
    dataset = _load_source(source, ImageOptions(image_size, resize, num_channels), classes)
    if image_size is not None and not isinstance(dataset.codec, ImageCodec):
        raise ValueError(f"load_data.image_size is {image_size}, but the data holds vectors.")
    if compress_outliers:
        dataset = compress_outlier_columns(dataset)
    return _hold_out_validation(dataset, validation_size) if validation_size else dataset


def load_with_codec(source: Source, codec: Codec, classes: ClassSelection = None) -> Dataset:
    """Loads a labeled data set, encoded for the model that was trained with `codec`."""
    return _load_source(source, codec, classes)


def load_inputs(source: str, codec: Codec) -> tuple[dict[str, list[Any]], list[Split]]:
    """Loads every example of `source`, or one image, for the model that was trained with `codec`.

    Returns the columns that identify the examples, and the examples in that order.
    """
    path = Path(source).expanduser()
    if source and (path.is_dir() or (path.is_file() and has_image_suffix(path.name))):
        names, images = load_image_files(path, codec)
        return {"file": names}, [images]
    dataset = load_with_codec(source, codec)
    train, test = dataset.train, dataset.test
    if test is None:
        return {"row": list(range(len(train)))}, [train]
    return {
        "split": ["train"] * len(train) + [dataset.test_name] * len(test),
        "row": [*range(len(train)), *range(len(test))],
    }, [train, test]


def wrap_inputs(array: ArrayLike, codec: Codec) -> Split:
    """Returns `array` as examples for the model that was trained with `codec`, in memory."""
    return from_arrays({"x": np.asarray(array)}, codec).train


def load_comparable(
    real_source: str, generated_source: str, **settings: Any
) -> tuple[Dataset, Split]:
    """Returns `(real, generated)` with one image size, or as vectors in the same units.

    Real images are resized to the generated ones, and generated vectors are standardized with the
    real ones' codec. `settings` are arguments of `load_data`.
    """
    options = ImageOptions(
        settings.get("image_size"),
        settings.get("resize", "pad"),
        settings.get("num_channels"),
        _INCEPTION_SIDE,
        _INCEPTION_SIDE,
    )
    generated = _load_source(generated_source, options, None).train
    target_shape = None
    if isinstance(generated.codec, ImageCodec):
        height, width, channel_count = generated.shape
        # Grayscale samples must not remove the real images' color.
        target_shape = height, width, 3 if channel_count == 1 else channel_count
    real = _load_source(
        real_source, dataclasses.replace(options, size=target_shape), settings.get("classes")
    )
    if settings.get("compress_outliers", True):
        real = compress_outlier_columns(real)
    if validation_size := settings.get("validation_size"):
        real = _hold_out_validation(real, validation_size)
    if target_shape and isinstance(real.codec, ImageCodec):
        return real, generated
    if real.shape != generated.shape:
        raise ValueError(f"Cannot compare examples of shapes {real.shape} and {generated.shape}.")
    return real, dataclasses.replace(generated, codec=real.codec)


def _load_source(source: Source, target: Target, classes: ClassSelection) -> Dataset:
    dataset = _dispatch_source(source, target, classes)
    return dataset if classes is None else _select_classes(dataset, classes)


def _dispatch_source(source: Source, target: Target, classes: ClassSelection) -> Dataset:
    if callable(source):
        return _convert_dataset(source(), target)
    path = Path(source).expanduser()
    if source and path.is_dir():
        return load_directory(path, target)
    if path.suffix.lower() in (".npy", ".npz"):
        return from_arrays(read_arrays(path), target, path)
    if path.exists():
        raise ValueError(f"{source!r} is not a directory of images, a .npy file or a .npz file.")
    if source in _BUILT_IN:
        return _convert_dataset(_BUILT_IN[source](), target)
    from bayesgan_tf.data.tfds import load_tfds  # TFDS is slow to import.

    return load_tfds(source, target, classes)


def _convert_dataset(dataset: Dataset, target: Target) -> Dataset:
    """Applies `target` to a data set that a function returned, which already has a codec."""
    codec = dataset.codec
    if not isinstance(target, ImageOptions):
        codec = target
    elif isinstance(codec, ImageCodec):
        shape = target.choose_shape(np.array([codec.shape[:2]]), codec.shape[2])
        shape = (*codec.shape[:2], shape[2]) if target.size is None else shape
        codec = dataclasses.replace(codec, shape=shape, resize=target.resize)

    def convert_split(split: Split) -> Split:
        rows = from_arrays({"x": split.rows}, codec).train.rows
        return dataclasses.replace(split, rows=rows, codec=codec)

    return dataset if codec == dataset.codec else dataset.map_splits(convert_split)


def _select_classes(dataset: Dataset, classes: ClassSelection) -> Dataset:
    class_indices = choose_classes(dataset.classes, classes)

    def filter_split(split: Split) -> Split:
        split = split.select_rows(np.flatnonzero(np.isin(split.labels, class_indices)))
        return dataclasses.replace(split, labels=np.searchsorted(class_indices, split.labels))

    names = tuple(dataset.classes[index] for index in class_indices)
    return dataclasses.replace(dataset.map_splits(filter_split), classes=names)


def _hold_out_validation(dataset: Dataset, validation_size: int) -> Dataset:
    row_count = len(dataset.train)
    if not 0 < validation_size < row_count:
        raise ValueError(
            f"Cannot hold out load_data.validation_size = {validation_size} of {row_count} "
            "training examples."
        )
    indices = np.split(np.random.RandomState(0).permutation(row_count), [validation_size])
    validation, train = (dataset.train.select_rows(np.sort(part)) for part in indices)
    return Dataset(train, validation, dataset.classes, "validation")
