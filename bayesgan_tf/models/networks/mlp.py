"""The paper's multilayer perceptrons, for vectors and tiny images."""

import math
from collections.abc import Sequence

from keras import layers

from bayesgan_tf.models.networks.assembly import (
    Networks,
    Shape,
    assemble_discriminator,
    assemble_generator,
)


def mlp_generator(
    shape: Shape, widths: Sequence[int] = (1000,), latent_size: int = 10, share_trunk: bool = False
) -> Networks:
    """Dense layers with ReLU (section 5.2). Vectors are unbounded, and images are in [-1, 1].

    With `share_trunk`, the members share all but the first layer.
    """
    hidden = [layers.Dense(width, "relu") for width in widths]
    output = layers.Dense(math.prod(shape), "tanh" if len(shape) > 1 else None)
    other_layers = [*hidden[1:], output, layers.Reshape(tuple(shape))]
    return assemble_generator(latent_size, hidden[:1], other_layers, share_trunk)


def mlp_discriminator(
    shape: Shape, num_outputs: int = 1, widths: Sequence[int] = (1000,), share_trunk: bool = False
) -> Networks:
    """Dense layers with leaky ReLU. With `share_trunk`, the members share all but the head."""
    hidden = [layers.Flatten(), *(layers.Dense(width, "leaky_relu") for width in widths)]
    return assemble_discriminator(shape, hidden, [], layers.Dense(num_outputs), share_trunk)
