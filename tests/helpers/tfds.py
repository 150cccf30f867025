"""Local TFDS data sets."""

import os
import socket

import numpy as np
import tensorflow_datasets as tfds


def store_tfds(name, version, features, splits):
    """Prepares a TFDS set from `{split: [(image, label), ...]}`, with nothing downloaded."""
    empty_features = dict.fromkeys(features.keys(), "")
    tfds.dataset_builders.store_as_tfds_dataset(
        name=name,
        version=version,
        features=features,
        split_datasets={
            split: [
                (key, empty_features | {"image": x, "label": y})
                for key, (x, y) in enumerate(examples)
            ]
            for split, examples in splits.items()
        },
        disable_shuffling=True,
    )


def create_uniform_images(labels, size=(32, 32)):
    """Images whose every pixel is five times their label."""
    return [(np.full((*size, 3), 5 * max(label, 0) % 256, np.uint8), label) for label in labels]


class Unreachable(tfds.core.GeneratorBasedBuilder):
    """A set whose download fails, as every set's does with no network."""

    VERSION = tfds.core.Version("1.0.0")
    pkg_dir_path = tfds.core.Path(__file__).parent

    def _info(self):
        features = tfds.features.FeaturesDict({"image": tfds.features.Image()})
        return self.dataset_info_from_configs(features=features)

    def _split_generators(self, downloader):
        with socket.socket() as closed:  # A loopback port of our own, on which nothing listens.
            closed.bind(("127.0.0.1", 0))
            return {"train": downloader.download(f"http://127.0.0.1:{closed.getsockname()[1]}/x")}

    def _generate_examples(self):
        raise NotImplementedError


class Loopback(tfds.core.GeneratorBasedBuilder):
    """A set of one image, downloaded as a zip archive from the port in `$TEST_SERVER_PORT`."""

    VERSION = Unreachable.VERSION
    pkg_dir_path = Unreachable.pkg_dir_path
    _info = Unreachable._info

    def _split_generators(self, downloader):
        url = f"http://127.0.0.1:{os.environ['TEST_SERVER_PORT']}/images.zip"
        return {"train": self._generate_examples(downloader.download_and_extract(url))}

    def _generate_examples(self, directory):
        yield 0, {"image": directory / "image.png"}
