"""Converts examples between their stored units and the networks' units."""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

type Shape = tuple[int, ...]

FLOAT_TOLERANCE = 1e-3  # Resampling and rounding overshoot a float pixel range by up to this.
_UINT8_MIDPOINT = 127.5


class Codec(Protocol):
    """The encoding of one data set. A run stores its config, to encode later inputs identically."""

    @property
    def shape(self) -> Shape:
        """The shape of one encoded example."""

    @property
    def tensor_spec(self) -> tf.TensorSpec:
        """The batch that `encode_tensor` takes and `decode_tensor` returns."""

    def encode_rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Returns `(values, observed_mask)`: float32, and None if every value is observed."""

    def decode_rows(self, values: np.ndarray) -> np.ndarray:
        """Converts a generator's output to the data's units."""

    def encode_tensor(self, tensor: tf.Tensor) -> tf.Tensor:
        """The values of `encode_rows`, in TensorFlow operations."""

    def decode_tensor(self, tensor: tf.Tensor) -> tf.Tensor:
        """`decode_rows`, in TensorFlow operations."""

    def get_config(self) -> dict[str, Any]:
        """Returns the JSON-serializable argument of `codec_from_config`."""


@dataclasses.dataclass(frozen=True)
class ImageCodec:
    """Maps pixels to [-1, 1], and decodes to uint8.

    Attributes:
        shape: `(height, width, channels)`.
        centre: The midpoint of the training data's pixel range.
        scale: Half the width of that range.
        dtype: The dtype of the training data's pixels.
        resize: How an image of another aspect ratio is resized to `shape`: "pad" or "crop".
        has_alpha: Whether the last channel is opacity. If not, every channel is data.
    """

    shape: Shape
    centre: float = _UINT8_MIDPOINT
    scale: float = _UINT8_MIDPOINT
    dtype: str = "uint8"
    resize: str = "pad"
    has_alpha: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))

    @property
    def tensor_spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, *self.shape], tf.uint8)

    @property
    def pixel_range(self) -> tuple[float, float]:
        """The values of black and white in the training data."""
        return self.centre - self.scale, self.centre + self.scale

    @property
    def is_high_depth(self) -> bool:
        """Whether the training data has more than 8 bits per value."""
        return self.scale > _UINT8_MIDPOINT

    def get_input_range(self, dtype: np.dtype) -> tuple[float, float]:
        """Returns the values of black and white in pixels of `dtype`, whatever their values."""
        if dtype == np.uint8:
            return 0, 255
        is_8_bit = self.pixel_range == (0, 255) and not self._is_float
        return (0, 1) if dtype.kind == "b" or (dtype.kind == "f" and is_8_bit) else self.pixel_range

    def validate_range(self, name: str, dtype: np.dtype, minimum: float, maximum: float) -> None:
        """Raises a `ValueError` unless pixels from `minimum` to `maximum` are valid for `dtype`."""
        low, high = self.get_input_range(dtype)
        if minimum < low - FLOAT_TOLERANCE or maximum > high + FLOAT_TOLERANCE:
            raise ValueError(
                f"{name} has values from {minimum:.10g} to {maximum:.10g}, but the model expects "
                f"{dtype.name} pixels in [{low:.10g}, {high:.10g}]. Rescale them to that range, or "
                "to uint8 in [0, 255]."
            )

    def encode_rows(self, rows: np.ndarray) -> tuple[np.ndarray, None]:
        low, high = self.get_input_range(rows.dtype)
        # The training data sets the precision, so that the dtype of `rows` does not.
        uses_training_dtype = self._is_float and rows.dtype != np.uint8
        pixels = rows.astype(self.dtype if uses_training_dtype else np.float64, copy=False)
        values = _normalize(pixels, (low + high) / 2, (high - low) / 2).astype(np.float32)
        return values[..., None] if values.ndim == 3 else values, None

    def decode_rows(self, values: np.ndarray) -> np.ndarray:
        pixels = _denormalize(values, _UINT8_MIDPOINT, _UINT8_MIDPOINT)
        return np.clip(np.rint(pixels), 0, 255).astype(np.uint8)

    def encode_tensor(self, tensor: tf.Tensor) -> tf.Tensor:
        values = _normalize(tf.cast(tensor, tf.float64), _UINT8_MIDPOINT, _UINT8_MIDPOINT)
        return tf.cast(values, tf.float32)

    def decode_tensor(self, tensor: tf.Tensor) -> tf.Tensor:
        pixels = _denormalize(tensor, _UINT8_MIDPOINT, _UINT8_MIDPOINT)
        return tf.saturate_cast(tf.round(pixels), tf.uint8)

    def get_config(self) -> dict[str, Any]:
        return {"type": "image"} | _serialize_fields(self)

    @property
    def _is_float(self) -> bool:
        return np.dtype(self.dtype).kind == "f"


@dataclasses.dataclass(frozen=True, eq=False)
class VectorCodec:
    """Standardizes each column, and decodes to float64 in the data's units.

    Attributes:
        shape: `(column_count,)`.
        centre: Each column's mean.
        scale: Each column's standard deviation, or 1 if that is negligible.
        column_bounds: `(index, minimum, maximum)` for each column that is constant up to rounding
            error, or compressed. Inputs and samples are clipped to that interval.
        compressed_columns: `(index, median, width)` for each column that is mapped to
            asinh((x - median) / width) before it is standardized.
    """

    shape: Shape
    centre: np.ndarray | float = 0.0
    scale: np.ndarray | float = 1.0
    column_bounds: Sequence[tuple[int, float, float]] = ()
    compressed_columns: Sequence[tuple[int, float, float]] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))
        for name in "centre", "scale":
            object.__setattr__(self, name, np.asarray(getattr(self, name), np.float64))

    @property
    def tensor_spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, *self.shape], tf.float64)

    def encode_rows(self, rows: np.ndarray) -> tuple[np.ndarray, None]:
        rows = self._compress(np.clip(rows, *self._bounds), np.arcsinh, np.where)
        return _normalize(rows, self.centre, self.scale).astype(np.float32), None

    def decode_rows(self, values: np.ndarray) -> np.ndarray:
        rows = _denormalize(values, self.centre, self.scale)
        return np.clip(self._expand(rows, np.sinh, np.where), *self._bounds)

    def encode_tensor(self, tensor: tf.Tensor) -> tf.Tensor:
        rows = tf.clip_by_value(tf.cast(tensor, tf.float64), *self._bounds)
        rows = self._compress(rows, tf.asinh, tf.where)
        return tf.cast(_normalize(rows, self.centre, self.scale), tf.float32)

    def decode_tensor(self, tensor: tf.Tensor) -> tf.Tensor:
        rows = _denormalize(tf.cast(tensor, tf.float64), self.centre, self.scale)
        return tf.clip_by_value(self._expand(rows, tf.sinh, tf.where), *self._bounds)

    def get_config(self) -> dict[str, Any]:
        return {"type": "vector"} | _serialize_fields(self)

    def _compress(self, rows: Any, arcsinh: Callable, where: Callable) -> Any:
        if not self.compressed_columns:
            return rows
        mask, medians, widths = self._compression
        return where(mask, arcsinh(_normalize(rows, medians, widths)), rows)

    def _expand(self, rows: Any, sinh: Callable, where: Callable) -> Any:
        if not self.compressed_columns:
            return rows
        mask, medians, widths = self._compression
        return where(mask, _denormalize(sinh(rows * mask.astype(float)), medians, widths), rows)

    @functools.cached_property
    def _compression(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mask, medians, widths = (
            np.zeros(self.shape, bool),
            np.zeros(self.shape),
            np.ones(self.shape),
        )
        for index, median, width in self.compressed_columns:
            mask[index], medians[index], widths[index] = True, median, width
        return mask, medians, widths

    @functools.cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        minima, maxima = np.full(self.shape, -np.inf), np.full(self.shape, np.inf)
        for index, minimum, maximum in self.column_bounds:
            minima[index], maxima[index] = minimum, maximum
        return minima, maxima


def codec_from_config(config: Mapping[str, Any]) -> Codec:
    """Inverts `Codec.get_config`. Every key but "type" and "shape" has a default."""
    arguments = dict(config)
    match arguments.pop("type"):
        case "image":
            return ImageCodec(**arguments)
        case "vector":
            return VectorCodec(**arguments)
    raise ValueError(f"The codec type must be 'image' or 'vector', not {config['type']!r}.")


def _normalize(stored: Any, centre: Any, scale: Any) -> Any:
    return (stored - centre) / scale


def _denormalize(values: Any, centre: Any, scale: Any) -> Any:
    return values * scale + centre


def _serialize_fields(codec: ImageCodec | VectorCodec) -> dict[str, Any]:
    return json.loads(json.dumps(dataclasses.asdict(codec), default=lambda array: array.tolist()))
