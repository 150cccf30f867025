"""The networks whose features and logits score images."""

import dataclasses
import http.client
import tarfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from bayesgan_tf.data.storage import compute_digest, get_cache_directory
from bayesgan_tf.evaluation.channels import convert_to_rgb
from bayesgan_tf.evaluation.downloads import download_archive, download_hub_file
from bayesgan_tf.evaluation.inception_v3 import build_inception_v3

TFGAN_URL = "https://tfhub.dev/tensorflow/tfgan/eval/inception/1"
TORCHVISION_REPOSITORY = "timm/inception_v3.tv_in1k"
_ALTERNATIVES = {
    "tfgan": "--inception=tfgan (the network of published scores)",
    "torchvision": "--inception=torchvision (close to published scores, but not equal)",
    "directory": "--inception=DIRECTORY (a SavedModel like TF-GAN's)",
    "none": "--inception=none",
}


@dataclasses.dataclass(frozen=True)
class Inception:
    """A scoring network.

    Attributes:
        name: "tfgan", "torchvision", or the directory of a SavedModel.
        identity: Its origin, a digest of its files, and its dtype, which determine a score.
        network: Maps RGB images of any size, in [-1, 1], to `pool_3` and `logits`.
    """

    name: str
    identity: dict[str, str]
    network: Callable[[tf.Tensor], Mapping[str, tf.Tensor]]

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the features and the logits of images in [-1, 1], with 1 to 4 channels."""
        outputs = self.network(tf.constant(convert_to_rgb(images)))
        features, logits = (
            np.asarray(outputs[key], np.float32).reshape(len(images), -1)
            for key in ("pool_3", "logits")
        )
        return features, logits


def load_inception(name: str, dtype: str = "float32") -> Inception:
    """Loads a SavedModel directory, or "tfgan" or "torchvision", which are downloaded once.

    `dtype` is the Keras policy for "torchvision". A SavedModel runs as it was saved.

    Raises:
        OSError: If the network cannot be downloaded or loaded. There is no fallback.
    """
    try:
        if name == "torchvision":
            return _load_torchvision(dtype)
        if name == "tfgan":
            return _load_tfgan()
        return _load_saved_model(name, name, Path(name).expanduser())
    except (OSError, tarfile.TarError, EOFError, http.client.HTTPException) as error:
        *others, last = (text for key, text in _ALTERNATIVES.items() if key != name)
        raise OSError(
            f"Cannot load the Inception network {name!r} ({' '.join(str(error).split())[:200]}). "
            f"Use {', '.join(others)} or {last}."
        ) from error


def _load_torchvision(dtype: str) -> Inception:
    from safetensors.numpy import load_file

    path = download_hub_file(TORCHVISION_REPOSITORY, "model.safetensors")
    signature = [tf.TensorSpec([None, None, None, 3])]
    network = tf.function(build_inception_v3(load_file(path), dtype), signature, autograph=False)
    identity = _compute_identity(TORCHVISION_REPOSITORY, [path])
    return Inception("torchvision", identity | {"dtype": dtype}, network)


def _load_tfgan() -> Inception:
    if not (directory := get_cache_directory() / "tfgan_inception").exists():
        download_archive(f"{TFGAN_URL}?tf-hub-format=compressed", directory)
    return _load_saved_model("tfgan", TFGAN_URL, directory)


def _load_saved_model(name: str, origin: str, directory: Path) -> Inception:
    if not (graph_path := directory / "saved_model.pb").is_file():
        raise FileNotFoundError(f"{graph_path} does not exist")
    identity = _compute_identity(origin, [graph_path, *sorted(directory.glob("variables/*"))])
    try:
        inception = Inception(name, identity, tf.saved_model.load(str(directory)))
        inception(np.zeros([2, 32, 32, 3], np.float32))
    except (TypeError, ValueError, KeyError, tf.errors.OpError) as error:
        raise OSError(
            f"{directory} must map float images of any size to a dict with pool_3 and logits"
        ) from error
    return inception


def _compute_identity(origin: str, files: list[Path]) -> dict[str, str]:
    contents = (np.fromfile(file, np.uint8) for file in files)
    return {"origin": origin, "sha256": compute_digest(contents)[:16]}
