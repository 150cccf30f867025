"""Loads a source of examples, encodes them for the networks, and batches them with `tf.data`."""

from bayesgan_tf.data.batches import (
    choose_labeled,
    choose_subsets,
    create_training_batches,
    split_calibration_rows,
)
from bayesgan_tf.data.codecs import Codec, ImageCodec, VectorCodec, codec_from_config
from bayesgan_tf.data.datasets import Dataset, Split
from bayesgan_tf.data.sources import (
    load_comparable,
    load_data,
    load_inputs,
    load_with_codec,
    wrap_inputs,
)
from bayesgan_tf.data.toy import digits, synthetic

__all__ = [
    "Codec",
    "Dataset",
    "ImageCodec",
    "Split",
    "VectorCodec",
    "choose_labeled",
    "choose_subsets",
    "codec_from_config",
    "create_training_batches",
    "digits",
    "load_comparable",
    "load_data",
    "load_inputs",
    "load_with_codec",
    "split_calibration_rows",
    "synthetic",
    "wrap_inputs",
]
