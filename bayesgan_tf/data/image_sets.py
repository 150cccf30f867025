"""Decodes the splits of a set of image files into the cache, with one codec for all of them."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO

import numpy as np
from tqdm import tqdm

from bayesgan_tf.data import decoding
from bayesgan_tf.data.codecs import ImageCodec
from bayesgan_tf.data.decoding import ImageSource
from bayesgan_tf.data.formats import ImageOptions, Target, infer_integer_range
from bayesgan_tf.data.images import convert_image, map_in_threads, rescale_pixels
from bayesgan_tf.data.storage import DiskArray, load_cached, write_rows

# One record per image. `minimum` and `maximum` are 0 for uint8, whose range is known.
_PROPERTIES = np.dtype(
    [
        ("size", np.int64, 2),
        ("is_color", bool),
        ("is_transparent", bool),
        ("is_white_on_transparent", bool),
        ("minimum", np.int64),
        ("maximum", np.int64),
    ]
)


@dataclasses.dataclass(frozen=True)
class ImageFiles:
    """The encoded images of one split.

    Attributes:
        key: Identifies the split in the cache.
        version: Changes when any image does.
        iterate_files: Returns the images. It is called only on a cache miss.
        count: The number of images.
        scan_limit: The number of images that determine the codec, or None for all.
    """

    key: object
    version: object
    iterate_files: Callable[[], Iterable[ImageSource]]
    count: int
    scan_limit: int | None = None


def decode_splits(
    splits: Sequence[ImageFiles], target: Target
) -> tuple[ImageCodec, list[DiskArray]]:
    """Returns the codec and each split's rows. The first split is the training split."""
    if isinstance(target, ImageOptions):
        codec = _fit_codec([_scan_files(files) for files in splits], target)
    elif isinstance(target, ImageCodec):
        codec = target
        for files in () if codec.has_alpha else splits:
            _require_visible_on_white(files)
    else:
        raise ValueError("The data holds images, but the model takes vectors.")
    return codec, [_decode_files(files, target, codec) for files in splits]


def _fit_codec(split_properties: list[np.ndarray], options: ImageOptions) -> ImageCodec:
    train, properties = split_properties[0], np.concatenate(split_properties)
    channel_count = (3 if train["is_color"].any() else 1) + int(properties["is_transparent"].any())
    extremes = properties["minimum"].min(), properties["maximum"].max()
    pixel_range, dtype = (
        (infer_integer_range(*extremes), "int64") if any(extremes) else ((0, 255), "uint8")
    )
    codec = options.fit_codec(train["size"], channel_count, pixel_range, dtype)
    return dataclasses.replace(codec, has_alpha=codec.shape[2] in (2, 4))


def _require_visible_on_white(files: ImageFiles) -> None:
    if (is_invisible := _scan_files(files)["is_white_on_transparent"]).any():
        file = next(itertools.compress(files.iterate_files(), is_invisible))
        raise ValueError(
            f"The image {file} is white on a transparent background, but the model was trained "
            "without an alpha channel and would see it as blank. Give it an opaque background."
        )


def _scan_files(files: ImageFiles) -> np.ndarray:
    """Returns the `_PROPERTIES` of each image."""

    def write_properties(output: IO[bytes]) -> None:
        sources = itertools.islice(files.iterate_files(), files.scan_limit)
        total = min(files.count, files.scan_limit or files.count)
        records = map(_read_properties, _show_progress(sources, "Scanning images", total))
        np.save(output, np.fromiter(records, _PROPERTIES))

    return load_cached((files.key, "properties"), write_properties, files.version)[:]


def _read_properties(file: ImageSource) -> tuple[object, ...]:
    with decoding.open_image(file) as image:
        if decoding.is_opaque_uint8(image):
            return decoding.read_upright_size(image), decoding.is_color(image), False, False, 0, 0
        pixels = decoding.read_pixels(image, file)
    color, alpha = _split_alpha(pixels)
    dtype_maximum = np.iinfo(pixels.dtype).max
    is_transparent = bool((alpha < dtype_maximum).any())
    is_white_on_transparent = (
        is_transparent and alpha.any() and (color[alpha[..., 0] > 0] == dtype_maximum).all()
    )
    extremes = (0, 0) if pixels.dtype == np.uint8 else (color.min(), color.max())
    return pixels.shape[:2], color.shape[2] == 3, is_transparent, is_white_on_transparent, *extremes


def _decode_files(files: ImageFiles, target: Target, codec: ImageCodec) -> DiskArray:
    def write_images(output: IO[bytes]) -> None:
        sources = _show_progress(files.iterate_files(), "Decoding images", files.count)
        write_rows(
            output, map_in_threads(functools.partial(_decode_file, codec), sources), files.count
        )

    return load_cached((files.key, target), write_images, (files.version, codec))


def _decode_file(codec: ImageCodec, file: ImageSource) -> np.ndarray:
    with decoding.open_image(file) as image:
        image.draft(None, (2 * max(codec.shape[:2]),) * 2)  # Decodes a large JPEG at a lower scale.
        pixels = decoding.read_pixels(image, file)
        color, alpha = _split_alpha(pixels)
        if pixels.dtype != np.uint8:
            codec.validate_range("It", pixels.dtype, color.min(), color.max())
        if pixels.dtype != np.uint8 and alpha.size:  # Alpha spans 16 bits even if color does not.
            alpha = np.rint(rescale_pixels(alpha, (0, 65535), codec.pixel_range))
            pixels = np.dstack([color, alpha.astype(np.int64)])
        return convert_image(pixels, codec, has_alpha=alpha.size > 0)


def _split_alpha(pixels: np.ndarray) -> list[np.ndarray]:
    """Returns the color channels, and the alpha channel or an empty array."""
    return np.dsplit(pixels, [3 if pixels.shape[2] >= 3 else 1])


def _show_progress[T](items: Iterable[T], description: str, total: int) -> Iterator[T]:
    return iter(tqdm(items, description, total, leave=False, disable=None))
