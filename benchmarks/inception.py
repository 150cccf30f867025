"""Times the torchvision Inception network beside timm's, and compares their scores.

    python benchmarks/inception.py CIFAR10_DIRECTORY

It scores the first 50 files of each class of train/ against the same of test/.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np

from bayesgan_tf import data
from bayesgan_tf.evaluation import distances
from bayesgan_tf.evaluation.inception import load_inception


def read_first_per_class(split: data.Split) -> np.ndarray:
    rows = [np.flatnonzero(split.labels == label)[:50] for label in np.unique(split.labels)]
    return split.read_rows(np.concatenate(rows))


def run_timm(images: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "images.npy"), Path(directory, "outputs.npz")
        np.save(input_path, images)
        script = Path(__file__).with_name("timm_inception.py")
        subprocess.run([sys.executable, script, input_path, output_path], check=True)
        with np.load(output_path) as outputs:
            return outputs["features"], outputs["logits"], float(outputs["seconds"])


def run_keras(images: np.ndarray, dtype: str) -> tuple[np.ndarray, np.ndarray, float]:
    network = load_inception("torchvision", dtype)
    batches = np.split(images, range(16, len(images), 16))
    network(batches[0])
    start_time = time.perf_counter()
    features, logits = map(np.concatenate, zip(*map(network, batches), strict=True))
    return features, logits, time.perf_counter() - start_time


def main() -> None:
    cifar = data.load_data(sys.argv[1])
    train, test = read_first_per_class(cifar.train), read_first_per_class(cifar.test)
    images = np.concatenate([train, test])
    runs = {"timm, float32": run_timm(images)}
    runs |= {f"ours, {dtype}": run_keras(images, dtype) for dtype in ("float32", "mixed_bfloat16")}
    for name, (features, logits, seconds) in runs.items():
        fid = distances.compute_fid(features[: len(train)], features[len(train) :])
        (score,) = distances.compute_inception_scores(logits[len(train) :])
        print(f"| {name} | {len(images) / seconds:.1f} images/s | FID {fid:.2f} | IS {score:.3f} |")


if __name__ == "__main__":
    main()
