"""Divides a network's layers between each member and the shared trunk."""

from collections.abc import Sequence
from typing import NamedTuple

import keras

type Shape = Sequence[int]


class Networks(NamedTuple):
    """The network that each member has its own copy of, and the one that all share, if any."""

    member: keras.Model
    trunk: keras.Model | None


def assemble_generator(
    latent_size: int,
    first_layers: list[keras.Layer],
    other_layers: list[keras.Layer],
    share_trunk: bool,
) -> Networks:
    latents = keras.Input([latent_size])
    if not share_trunk:
        return Networks(keras.Sequential([latents, *first_layers, *other_layers]), None)
    member = keras.Sequential([latents, *first_layers])
    return Networks(member, keras.Sequential([_create_input_after(member), *other_layers]))


def assemble_discriminator(
    shape: Shape,
    first_layers: list[keras.Layer],
    other_layers: list[keras.Layer],
    head: keras.Layer,
    share_trunk: bool,
) -> Networks:
    inputs = keras.Input(shape)
    trunk = keras.Sequential([inputs, *first_layers]) if share_trunk else None
    features = inputs = inputs if trunk is None else _create_input_after(trunk)
    for layer in other_layers if share_trunk else first_layers + other_layers:
        features = layer(features)
    return Networks(keras.Model(inputs, [head(features), features]), trunk)


def _create_input_after(network: keras.Model) -> keras.KerasTensor:
    """Returns an input of the network's output dtype, which avoids two casts."""
    return keras.Input(network.output_shape[1:], dtype=network.outputs[0].dtype)
