"""Decodes one image file with Pillow, at its full bit depth and with its sign."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import PHOTOMETRIC_INTERPRETATION, PLANAR_CONFIGURATION, SAMPLEFORMAT

type ImageSource = Path | IO[bytes]

_SIGNED_SAMPLE_FORMAT = (2,)
_SWAPPED_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


@contextlib.contextmanager
def open_image(file: ImageSource) -> Iterator[ImageFile]:
    """Opens a single-frame image. An error in the body becomes a `ValueError` that names `file`."""
    try:
        with Image.open(file) as image:
            # An MPO file is a camera's JPEG, whose other frames are previews or depth maps.
            if getattr(image, "is_animated", False) and image.format != "MPO":
                raise ValueError("It has several pages or frames. Save each as a separate file.")
            if image.mode == "F":
                raise ValueError("Its pixels are floats of unknown range. Save it as integers.")
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"Cannot read the image {file}: {error}") from error


def is_opaque_uint8(image: ImageFile) -> bool:
    """Whether the header shows that `read_pixels` returns uint8 with no alpha channel."""
    is_wide = image.mode.startswith("I") or _is_16_bit_color(image)
    return not (is_wide or _is_signed(image) or image.has_transparency_data)


def is_color(image: ImageFile) -> bool:
    return image.mode[0] not in "1LI"


def read_upright_size(image: ImageFile) -> tuple[int, int]:
    """Returns `(height, width)` after the EXIF orientation is applied."""
    if image.format == "TIFF":  # Pillow has already applied it to a TIFF's size.
        return image.height, image.width
    is_transposed = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return image.size if is_transposed else (image.height, image.width)


def read_pixels(image: ImageFile, file: ImageSource) -> np.ndarray:
    """Returns upright `[height, width, channels]`: gray or RGB, then alpha if `file` has it."""
    color_key = image.info.get("transparency")
    if _is_16_bit_color(image):
        pixels = _read_16_bit_color(image, file)
    elif image.mode.startswith("I") or _is_signed(image):
        pixels = _read_integer_gray(image)[..., None]
    else:
        mode = ("RGB" if is_color(image) else "L") + ("A" if image.has_transparency_data else "")
        ImageOps.exif_transpose(image, in_place=True)
        return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))
    if color_key is None:
        return pixels
    return np.dstack([pixels, (pixels != color_key).any(axis=2) * np.uint16(65535)])


def _read_integer_gray(image: ImageFile) -> np.ndarray:
    if _get_tiff_tag(image, PHOTOMETRIC_INTERPRETATION) == 0:
        raise ValueError("It has more than 8 bits and stores white as 0. Save it with black as 0.")
    # Pillow stores a TIFF's int8 as uint8, and its uint32 as int32.
    kind, is_tiff = "i" if _is_signed(image) else "u", image.format == "TIFF"
    pixels = _read_upright(image)
    return pixels.astype(f"{kind}{pixels.itemsize}") if is_tiff else pixels


def _read_16_bit_color(image: ImageFile, file: ImageSource) -> np.ndarray:
    """Pillow keeps only each value's high byte, so decodes again with the byte order swapped."""
    layout, _, depth = _get_decoder_arguments(image)[0].partition(";")
    is_planar = _get_tiff_tag(image, PLANAR_CONFIGURATION) == 2
    if layout not in ("RGB", "RGBX", "RGBA", "LA") or not depth or is_planar:
        raise ValueError("16-bit color must be a PNG or an interleaved RGB TIFF. Convert it.")
    high_bytes = _read_upright(image)
    # Read as RGBA, 16-bit gray and alpha have their low bytes in G and A.
    raw_mode = "RGBA" if layout == "LA" else f"{layout};16{_SWAPPED_BYTE_ORDER[depth[-1]]}"
    with Image.open(file) as swapped:
        swapped.tile = [
            tile._replace(
                args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode
            )
            for tile in swapped.tile
        ]
        low_bytes = _read_upright(swapped)
    if layout == "LA":
        high_bytes, low_bytes = high_bytes[..., [0, 3]], low_bytes[..., [1, 3]]
    return high_bytes.astype(np.uint16) << 8 | low_bytes


def _read_upright(image: ImageFile) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image)


def _is_16_bit_color(image: ImageFile) -> bool:
    if image.format not in ("PNG", "PPM", "TIFF") or not is_color(image):
        return False
    arguments = _get_decoder_arguments(image)
    return ";16" in arguments[0] or arguments == ("RGB", 65535)  # A PPM's maximum value.


def _is_signed(image: ImageFile) -> bool:
    return _get_tiff_tag(image, SAMPLEFORMAT) == _SIGNED_SAMPLE_FORMAT


def _get_decoder_arguments(image: ImageFile) -> tuple[Any, ...]:
    """The first is the raw mode: the layout of a pixel in the file. `image` must not be loaded."""
    arguments = image.tile[0].args
    return arguments if isinstance(arguments, tuple) else (arguments,)


def _get_tiff_tag(image: ImageFile, tag: int) -> object:
    return getattr(image, "tag_v2", {}).get(tag)
