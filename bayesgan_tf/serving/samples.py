"""Writes samples as one array, or as a directory of PNGs."""

import io
import itertools
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bayesgan_tf.data import ImageCodec
from bayesgan_tf.data.images import map_in_threads, to_pil_image
from bayesgan_tf.data.storage import write_rows
from bayesgan_tf.outputs import OutputDirectory, open_output
from bayesgan_tf.serving.posterior import Posterior


def write_samples(
    posterior: Posterior,
    path: Path,
    num_samples: int,
    seed: int,
    region: int | None,
    label: str | None = None,
) -> None:
    """Streams samples to a .npy file, or to a directory in which they replace earlier samples."""
    suffix = path.suffix.lower()
    if suffix != ".npy" and not isinstance(posterior.codec, ImageCodec):
        raise ValueError("This model generates vectors, so --out must end in .npy.")
    if suffix in (".png", ".jpg", ".npz", ".csv"):
        raise ValueError(f"--out must be a .npy file or a directory, not a {suffix} file.")
    batches = posterior.stream_samples(num_samples, seed, region, label)
    samples = itertools.chain.from_iterable(batches)
    progress = iter(tqdm(samples, "Sampling", num_samples, leave=False, disable=None))
    if suffix == ".npy":
        with open_output(path) as file:
            write_rows(file, progress, num_samples)
    else:
        names = (f"sample_{index:06d}.png" for index in range(num_samples))
        contents = map_in_threads(_encode_png, progress)
        OutputDirectory(path).replace_contents(
            zip(names, contents, strict=True), r"sample_\d+\.png"
        )


def _encode_png(pixels: np.ndarray) -> bytes:
    to_pil_image(pixels).save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return buffer.getvalue()
