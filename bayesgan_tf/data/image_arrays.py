"""Converts arrays of images to the layout, shape and pixel range of a codec."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayesgan_tf.data.codecs import ImageCodec, Shape
from bayesgan_tf.data.formats import ImageOptions, infer_array_range
from bayesgan_tf.data.images import convert_image, map_in_threads
from bayesgan_tf.data.storage import (
    Rows,
    get_file_signature,
    iterate_chunks,
    load_cached,
    write_rows,
)

_COMMON_CHANNEL_COUNTS = (1, 3, 4)


class NamedArray(NamedTuple):
    """An array of finite examples, with its extreme values."""

    name: str
    rows: Rows
    minimum: float
    maximum: float


def prepare_images(
    splits: Sequence[NamedArray], target: ImageOptions | ImageCodec, path: Path | None
) -> tuple[ImageCodec, list[Rows]]:
    """Returns the codec and each split's rows. Converted rows are cached if there is a `path`."""
    stored_shape = (*splits[0].rows.shape[1:], 1)[:3]
    is_known_shape = isinstance(target, ImageCodec) and stored_shape == target.shape
    is_channels_first = not is_known_shape and _is_channels_first(splits[0].rows.shape)
    shape = (*stored_shape[1:], stored_shape[0]) if is_channels_first else stored_shape
    is_training = isinstance(target, ImageOptions)
    codec = _fit_codec(splits, shape, target) if isinstance(target, ImageOptions) else target
    has_alpha = codec.has_alpha and shape[2] in (2, 4)

    def prepare_split(split: NamedArray) -> Rows:
        name, rows, minimum, maximum = split
        # Training images of only 0 and 1 are binary, whereas the codec reads uint8 as 0 to 255.
        is_binary = is_training and rows.dtype == np.uint8 and splits[0].maximum <= 1 == maximum
        dtype = np.dtype(bool) if is_binary else rows.dtype
        codec.validate_range(name, dtype, minimum, maximum)
        if dtype == np.uint8:
            _require_unambiguous_uint8(split, codec)
        if shape == codec.shape and not (is_channels_first or is_binary):
            return rows

        def convert_row(row: np.ndarray) -> np.ndarray:
            pixels = np.moveaxis(row, 0, -1) if is_channels_first else np.atleast_3d(row)
            return convert_image(pixels.astype(dtype, copy=False), codec, has_alpha)

        def convert_rows() -> Iterator[np.ndarray]:
            return map_in_threads(convert_row, itertools.chain.from_iterable(iterate_chunks(rows)))

        if path is None:
            return np.stack(list(convert_rows()))
        return load_cached(
            (path.resolve(), name, target),
            lambda file: write_rows(file, convert_rows(), len(rows)),
            (get_file_signature(path), codec),
        )

    return codec, list(map(prepare_split, splits))


def _fit_codec(splits: Sequence[NamedArray], shape: Shape, options: ImageOptions) -> ImageCodec:
    train, test = splits[0], splits[-1]
    dtype = train.rows.dtype
    extremes = min(train.minimum, test.minimum), max(train.maximum, test.maximum)
    pixel_range = infer_array_range(dtype, *extremes)
    train_range = infer_array_range(dtype, train.minimum, train.maximum)
    # The test split may need another bit, but must not turn the training images black.
    if pixel_range != train_range and (dtype.kind == "f" or train_range[1] == 1):
        raise ValueError(
            f"x has values from {train.minimum:g} to {train.maximum:g}, but x_test has values from "
            f"{test.minimum:g} to {test.maximum:g}. Rescale them to one pixel range."
        )
    return options.fit_codec(np.array([shape[:2]]), shape[2], pixel_range, dtype.name)


def _require_unambiguous_uint8(split: NamedArray, codec: ImageCodec) -> None:
    """Rejects uint8 values that also fit a model trained on integers of fewer than 8 bits."""
    low, high = codec.pixel_range
    if np.dtype(codec.dtype).kind != "f" and low == 0 < split.maximum <= high < 255:
        raise ValueError(
            f"{split.name} is ambiguous: uint8 pixels are in [0, 255], but its values are all in "
            f"the training data's range, [0, {high:g}]. For that range, use .astype(int)."
        )


def _is_channels_first(shape: Shape) -> bool:
    if len(shape) == 3:
        if shape[2] in _COMMON_CHANNEL_COUNTS and shape[1] > max(_COMMON_CHANNEL_COUNTS):
            raise ValueError(
                f"An array of shape {shape} is ambiguous: it looks like one image. Give it four "
                "axes, (n, height, width, channels)."
            )
        return False
    _, first, middle, last = shape
    channel_counts = {first, last} & set(_COMMON_CHANNEL_COUNTS) or {first, last} & {2}
    if not channel_counts:
        raise ValueError(f"Images of shape {shape[1:]} have no axis of 1 to 4 channels.")
    if {first, last} <= channel_counts:  # Choose the layout in which the images are square.
        if middle not in (first, last):
            raise ValueError(f"Images of shape {shape[1:]} are ambiguous: which axis is channels?")
        return first != middle
    return first in channel_counts
