"""Chooses one shape and one pixel range for a whole set of images."""

import dataclasses
import statistics
from collections.abc import Sequence

import numpy as np

from bayesgan_tf.data.codecs import FLOAT_TOLERANCE, Codec, ImageCodec, Shape

MAX_IMAGE_SIDE = 512

# The side of a square, `(height, width)`, `(height, width, channels)`, or None for the default.
type ImageSize = int | Sequence[int] | None


@dataclasses.dataclass(frozen=True)
class ImageOptions:
    """The settings from which the codec of a set of images is fitted.

    Attributes:
        size: `load_data.image_size`.
        resize: `load_data.resize`.
        channel_count: `load_data.num_channels`.
        max_original_side: With no `size`, images of one size keep it if no side exceeds this.
        max_resized_side: With no `size`, other images are resized so that no side exceeds this.
    """

    size: ImageSize = None
    resize: str = "pad"
    channel_count: int | None = None
    max_original_side: int = 128
    max_resized_side: int = 64

    def __post_init__(self) -> None:
        if self.resize not in ("pad", "crop"):
            raise ValueError(f"load_data.resize must be 'pad' or 'crop', not {self.resize!r}.")
        if self.channel_count not in (None, 1, 2, 3, 4):
            raise ValueError(f"load_data.num_channels must be 1 to 4, not {self.channel_count!r}.")
        if self.size is None:
            return
        shape = self._requested_shape
        is_valid = all(isinstance(side, int) and 1 <= side <= MAX_IMAGE_SIDE for side in shape)
        if not (is_valid and len(shape) in (2, 3) and shape[2:] <= (4,)):
            raise ValueError(
                f"load_data.image_size must be an integer from 1 to {MAX_IMAGE_SIDE}, (height, "
                f"width) or (height, width, channels) with up to 4 channels, not {self.size!r}."
            )

    def fit_codec(
        self, sizes: np.ndarray, channel_count: int, pixel_range: tuple[float, float], dtype: str
    ) -> ImageCodec:
        """Returns the codec for images whose `(height, width)` are the rows of `sizes`."""
        shape, (low, high) = self.choose_shape(sizes, channel_count), pixel_range
        return ImageCodec(shape, (low + high) / 2, (high - low) / 2, dtype, self.resize)

    def choose_shape(self, sizes: np.ndarray, channel_count: int) -> Shape:
        """Completes `size` to `(height, width, channels)`."""
        size = self._requested_shape or self._choose_default_size(sizes)
        return (*size, self.channel_count or channel_count)[:3]

    @property
    def _requested_shape(self) -> Shape:
        if self.size is None:
            return ()
        return tuple(self.size) if isinstance(self.size, Sequence) else (self.size, self.size)

    def _choose_default_size(self, sizes: np.ndarray) -> Shape:
        if (sizes == sizes[0]).all() and sizes.max() <= self.max_original_side:
            return tuple(sizes[0].tolist())
        sides = sizes.min(axis=1) if self.resize == "crop" else sizes.max(axis=1)
        side = min(self.max_resized_side, statistics.median_low(sides.tolist()))
        if self.resize == "crop":
            return side, side
        # The smallest shape that contains every image once its longer side is scaled to `side`.
        return tuple(max(1, round(side * ratio)) for ratio in (sizes / sides[:, None]).max(axis=0))


# The options from which to fit a new codec, or the codec of a trained model.
type Target = ImageOptions | Codec


def infer_integer_range(minimum: float, maximum: float) -> tuple[float, float]:
    """Returns the range of the smallest bit depth that holds `minimum` and `maximum`.

    >>> infer_integer_range(3, 900), infer_integer_range(-1024, 3071)
    ((0, 1023), (-4096, 4095))
    """
    bit_count = int(max(maximum, -minimum - 1, 1)).bit_length()
    return -(2**bit_count) if minimum < 0 else 0, 2**bit_count - 1


def infer_array_range(dtype: np.dtype, minimum: float, maximum: float) -> tuple[float, float]:
    """Returns the values of black and white in an array of training images."""
    if minimum >= -1 - FLOAT_TOLERANCE and maximum <= 1 + FLOAT_TOLERANCE:
        return 0 if minimum >= -FLOAT_TOLERANCE else -1, 1
    if dtype.kind != "f":
        return (0, 255) if dtype == np.uint8 else infer_integer_range(minimum, maximum)
    if minimum >= 0 and 127 < maximum <= 255:
        return 0, 255
    raise ValueError(
        f"The float pixels have values from {minimum:g} to {maximum:g}, so their range is "
        "ambiguous. Save them as integers, or as floats in [0, 1] or [-1, 1]."
    )
