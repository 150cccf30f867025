"""The paper's 5-layer DCGAN, for images."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import layers

from bayesgan_tf.models.devices import resolve_dtype_policy
from bayesgan_tf.models.networks.assembly import (
    Networks,
    Shape,
    assemble_discriminator,
    assemble_generator,
)
from bayesgan_tf.models.networks.layers import (
    BatchNorm,
    DownsampleConv2D,
    Pool,
    Residual,
    SameSizeConv2D,
    Sharpen,
    UpsampleConv2D,
)

_NEGATIVE_SLOPE, _POOLING_NEGATIVE_SLOPE = 0.2, 0.1


def dcgan_generator(
    shape: Shape,
    widths: Sequence[int] = (512, 384, 192, 96),
    width_scale: float = 1.0,
    kernel_size: int = 4,
    latent_size: int = 100,
    use_bias: bool = True,
    share_trunk: bool = True,
    share_first_norm: bool = True,
    precision: str = "auto",
    residual_blocks: Sequence[int] = (),
    batch_norm: bool = True,
) -> Networks:
    """A dense layer, then transposed convolutions that double the size, up to images in [-1, 1].

    Args:
        shape: The images' height, width and channels. Any size works.
        widths: The channels that enter each transposed convolution.
        width_scale: Multiplies them all.
        kernel_size: Their height and width.
        latent_size: The length of the noise vector.
        use_bias: Whether the first and last layers have biases.
        share_trunk: Whether the members share all but the dense layer.
        share_first_norm: Whether they also share its batch normalization. A member's own would
            have only that member's few examples of each batch.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where the hardware has it.
        residual_blocks: The number of residual blocks before each transposed convolution, from the
            first. Each costs as much as one 3x3 convolution.
        batch_norm: Whether to normalize before each activation.
    """
    dtype = resolve_dtype_policy(precision)
    widths = [math.ceil(width_scale * width) for width in widths]
    sizes = _compute_pyramid_sizes(shape, len(widths))[::-1]

    def create_activation() -> list[keras.Layer]:
        return [*_create_normalization(batch_norm, dtype), layers.ReLU(dtype=dtype)]

    first = [
        layers.Dense(
            math.prod(sizes[0]) * widths[0], use_bias=use_bias, **_get_layer_options(dtype)
        ),
        layers.Reshape((*sizes[0], widths[0]), dtype=dtype),
    ]
    rest: list[keras.Layer] = []
    (rest if share_first_norm else first).extend(create_activation())
    for index, (width, size) in enumerate(zip([*widths[1:], shape[2]], sizes[1:], strict=True)):
        is_last = index == len(widths) - 1
        for _ in range(_count_blocks(residual_blocks, len(widths))[index]):
            rest.append(_create_block(widths[index], create_activation, not batch_norm, dtype))
        rest.append(
            UpsampleConv2D(
                width,
                kernel_size,
                use_bias=use_bias and (is_last or not batch_norm),
                **_get_layer_options(dtype),
            )
        )
        if size[0] % 2 or size[1] % 2:
            rest.append(layers.Cropping2D(((0, size[0] % 2), (0, size[1] % 2)), dtype=dtype))
        rest += [layers.Activation("tanh", dtype="float32")] if is_last else create_activation()
    return assemble_generator(latent_size, first, rest, share_trunk)


def dcgan_discriminator(
    shape: Shape,
    num_outputs: int = 1,
    widths: Sequence[int] = (96, 192, 384, 512),
    kernel_size: int = 4,
    dense_widths: Sequence[int] = (),
    pooling: bool = False,
    pooling_widths: Sequence[int] | None = None,
    batch_norm: bool = True,
    use_bias: bool = True,
    share_trunk: bool = True,
    precision: str = "auto",
    residual_blocks: Sequence[int] = (),
) -> Networks:
    """Convolutions that halve the size, then a linear head.

    Args:
        shape: The images' height, width and channels.
        num_outputs: 1, or K + 1 for K classes.
        widths: The channels that leave each convolution.
        kernel_size: Their height and width.
        dense_widths: Hidden dense layers to put before the head.
        pooling: Selects the classifier architecture. The images are sharpened, and each convolution
            becomes a 3x3 one of half the width, followed by max-pooling. After one more, the
            head receives each channel's maximum.
        pooling_widths: The channels of those convolutions, overriding that rule.
        batch_norm: Whether to normalize after each convolution but the first.
        use_bias: Whether the layers that are not normalized have biases.
        share_trunk: Whether the members share the convolutions.
        precision: As for `dcgan_generator`.
        residual_blocks: The number of residual blocks after each convolution, from the first.
    """
    _require_images(shape)
    dtype = resolve_dtype_policy(precision)
    first: list[keras.Layer] = [Sharpen(dtype=dtype)] if pooling else []
    if pooling:
        widths = pooling_widths or [math.ceil(width / 2) for width in (*widths, widths[-1])]
    slope = _POOLING_NEGATIVE_SLOPE if pooling else _NEGATIVE_SLOPE

    def create_activation(is_normalized: bool = batch_norm) -> list[keras.Layer]:
        return [*_create_normalization(is_normalized, dtype), layers.LeakyReLU(slope, dtype=dtype)]

    for index, width in enumerate(widths):
        is_normalized = batch_norm and index > 0
        settings = _get_layer_options(dtype) | {"use_bias": use_bias and not is_normalized}
        if pooling:
            first.append(SameSizeConv2D(width, **settings))
        else:
            first.append(DownsampleConv2D(width, kernel_size, **settings))
        if pooling and index < len(widths) - 1:
            first.append(Pool(dtype=dtype))
        first += create_activation(is_normalized)
        for _ in range(_count_blocks(residual_blocks, len(widths))[index]):
            first.append(
                _create_block(width, create_activation, use_bias and not batch_norm, dtype)
            )
    first.append((layers.GlobalMaxPooling2D if pooling else layers.Flatten)(dtype=dtype))
    rest = [
        layers.Dense(width, "leaky_relu", use_bias, **_get_layer_options(dtype))
        for width in dense_widths
    ]
    head = layers.Dense(num_outputs, use_bias=use_bias, **_get_layer_options(dtype))
    return assemble_discriminator(shape, first, rest, head, share_trunk)


def _create_normalization(batch_norm: bool, dtype: str) -> list[keras.Layer]:
    return [BatchNorm(momentum=0.9, dtype=dtype)] if batch_norm else []


def _count_blocks(residual_blocks: Sequence[int], stage_count: int) -> list[int]:
    """Pads `residual_blocks` with zeros to one count for each stage."""
    if len(residual_blocks) > stage_count or min(residual_blocks, default=0) < 0:
        raise ValueError(
            f"residual_blocks must have at most {stage_count} counts, none negative, but is "
            f"{residual_blocks}."
        )
    return [*residual_blocks, *[0] * (stage_count - len(residual_blocks))]


def _create_block(
    width: int, create_activation: Callable[[], list[keras.Layer]], use_bias: bool, dtype: str
) -> Residual:
    """Two 3x3 convolutions, with half of the channels between them."""
    branch: list[keras.Layer] = []
    for filters in math.ceil(width / 2), width:
        branch.append(SameSizeConv2D(filters, use_bias=use_bias, **_get_layer_options(dtype)))
        branch += create_activation()
    return Residual(branch, dtype=dtype)


def _get_layer_options(dtype: str) -> dict[str, Any]:
    return {"dtype": dtype, "kernel_initializer": keras.initializers.RandomNormal(stddev=0.02)}


def _compute_pyramid_sizes(shape: Shape, depth: int) -> list[tuple[int, int]]:
    """Returns the images' size, and its size after each of `depth` halvings."""
    _require_images(shape)
    return [(math.ceil(shape[0] / 2**n), math.ceil(shape[1] / 2**n)) for n in range(depth + 1)]


def _require_images(shape: Shape) -> None:
    if len(shape) != 3:
        raise ValueError(
            f"A DCGAN needs images (height, width, channels), but the examples have shape "
            f"{tuple(shape)}. For vectors use the MLP, as synthetic_fhmc.gin does."
        )
