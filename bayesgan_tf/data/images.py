"""Converts an image's pixels to the shape and the pixel range of a codec."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image, ImageOps

from bayesgan_tf.data.codecs import ImageCodec

# ITU-R 601 luma, in the fixed-point precision that Pillow uses.
_LUMA_WEIGHTS = np.array([19595, 38470, 7471]) / 2**16
_ITEMS_PER_TASK = 64  # Amortizes the thread switches over many small images.


def convert_image(pixels: np.ndarray, codec: ImageCodec, has_alpha: bool) -> np.ndarray:
    """Converts `[height, width, channels]` to a row that `codec` encodes.

    The row is uint8, or float32 in `codec.pixel_range` if `codec.is_high_depth`. `has_alpha` is
    whether the last channel of `pixels` is opacity.
    """
    if codec.is_high_depth:
        pixels = rescale_pixels(pixels, codec.get_input_range(pixels.dtype), codec.pixel_range)
        pixels = pixels.astype(np.float32)
    elif pixels.dtype != np.uint8:
        pixels = codec.decode_rows(codec.encode_rows(pixels[None])[0])[0]
    if pixels.shape[2] != codec.shape[2]:
        pixels = _convert_channels(pixels, codec, has_alpha)
    return pixels if pixels.shape == codec.shape else _resize_pixels(pixels, codec)


def rescale_pixels(
    pixels: np.ndarray, source_range: tuple[float, float], target_range: tuple[float, float]
) -> np.ndarray:
    """Maps `source_range` linearly to `target_range`, in float64."""
    (source_low, source_high), (low, high) = source_range, target_range
    factor = (high - low) / (source_high - source_low)
    return (pixels.astype(np.float64) - source_low) * factor + low


def to_pil_image(pixels: np.ndarray) -> Image.Image:
    """Wraps uint8 `[height, width, channels]` in an image of mode L, LA, RGB or RGBA."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """A lazy, ordered `map` on all cores, for a `function` that releases the GIL."""
    thread_count = os.process_cpu_count() or 1
    tasks = itertools.batched(items, _ITEMS_PER_TASK, strict=False)
    with ThreadPoolExecutor(thread_count) as pool:
        for concurrent_tasks in itertools.batched(tasks, thread_count, strict=False):
            for results in pool.map(lambda task: list(map(function, task)), concurrent_tasks):
                yield from results


def _convert_channels(pixels: np.ndarray, codec: ImageCodec, has_alpha: bool) -> np.ndarray:
    """Converts between grayscale and RGB, and adds an alpha channel or composites it on white."""
    color_count, target_color_count = pixels.shape[2] - has_alpha, codec.shape[2] - codec.has_alpha
    if not {color_count, target_color_count} <= {1, 3}:
        raise ValueError(
            f"The images have {pixels.shape[2]} channels, but the model takes {codec.shape[2]}. "
            "The last of 2 or 4 array channels is data, so it cannot be added or dropped."
        )
    black, white = codec.get_input_range(pixels.dtype)

    def restore_dtype(values: np.ndarray) -> np.ndarray:
        return (np.floor(values + 0.5) if pixels.dtype == np.uint8 else values).astype(pixels.dtype)

    color = pixels[..., :color_count]
    alpha = pixels[..., -1:] if has_alpha else np.full_like(pixels[..., :1], white)
    if has_alpha and not codec.has_alpha:
        opacity = rescale_pixels(alpha, (black, white), (0, 1))
        color = restore_dtype(opacity * color + (1 - opacity) * white)
    if color_count > target_color_count:
        color = restore_dtype((color * _LUMA_WEIGHTS).sum(axis=2, keepdims=True))
    elif color_count < target_color_count:
        color = color.repeat(3, axis=2)
    return np.dstack([color, alpha]) if codec.has_alpha else color


def _resize_pixels(pixels: np.ndarray, codec: ImageCodec) -> np.ndarray:
    """Scales without distortion: crops the center, or pads with the image's median color."""
    height, width, channel_count = codec.shape

    def resize_image(image: Image.Image) -> np.ndarray:
        if codec.resize == "crop":
            return np.asarray(ImageOps.fit(image, (width, height), Image.Resampling.LANCZOS))
        # Half a pixel of tolerance avoids a border where the aspect ratios match up to rounding.
        factor = min((width + 0.5) / image.width, (height + 0.5) / image.height)
        size = np.rint(factor * np.array(image.size)).clip(1, (width, height)).astype(int).tolist()
        return np.asarray(image.resize(size, Image.Resampling.LANCZOS))

    # Pillow has no multichannel float mode, and weights 2 or 4 channels by the last one.
    is_single_image = pixels.dtype == np.uint8 and (channel_count == 3 or codec.has_alpha)
    parts = [pixels] if is_single_image else np.dsplit(pixels, channel_count)
    resized = np.dstack([resize_image(to_pil_image(part)) for part in parts])
    resized = resized.clip(*codec.get_input_range(pixels.dtype))
    # A black border would be a strong feature, which a model of unpadded images has never seen.
    row = np.full(codec.shape, np.median(resized, axis=(0, 1)), pixels.dtype)
    top, left = (height - resized.shape[0]) // 2, (width - resized.shape[1]) // 2
    row[top : top + resized.shape[0], left : left + resized.shape[1]] = resized
    return row
