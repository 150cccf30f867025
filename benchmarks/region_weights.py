"""Measures how far weighting a trained run's samples can lower its FID.

    python benchmarks/region_weights.py WORKDIR [--num_samples=10000]

Every generator produces an equal number of samples, and each row weights those same samples.
"""

import argparse
import os
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import bayesgan_tf  # Enables oneDNN, which must precede TensorFlow's import.

# isort: split
import numpy as np
import scipy.optimize
import tensorflow as tf

from bayesgan_tf import config
from bayesgan_tf.data import ImageCodec
from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.scoring.images import ImageScorer, Scoring


class WeightedFID:
    """The FID as a differentiable function of each sample's weight. TF-GAN's takes no weights."""

    def __init__(self, real: np.ndarray, generated: np.ndarray) -> None:
        variances, axes = np.linalg.eigh(np.cov(real.T))
        offsets = generated - real.mean(axis=0, dtype=np.float64)
        self.squared_distances = np.sum(offsets**2, axis=1) + variances.sum()
        self.scaled_offsets = tf.constant(offsets @ axes * np.sqrt(np.maximum(variances, 0)))

    def __call__(self, weights: tf.Tensor) -> tf.Tensor:
        weights = weights / tf.reduce_sum(weights)
        centered = self.scaled_offsets - tf.tensordot(weights, self.scaled_offsets, 1)
        eigenvalues = tf.linalg.eigvalsh(tf.matmul(weights[:, None] * centered, centered, True))
        trace_sqrt = tf.reduce_sum(tf.sqrt(tf.maximum(eigenvalues, 1e-12)))
        return tf.reduce_sum(weights * self.squared_distances) - 2 * trace_sqrt


def fit_region_weights(fid: WeightedFID, regions: np.ndarray) -> np.ndarray:
    def compute_value_and_gradient(logits: np.ndarray) -> tuple[float, np.ndarray]:
        with tf.GradientTape() as tape:
            tape.watch(logits := tf.constant(logits))
            value = fid(tf.gather(tf.nn.softmax(logits), regions))
        return float(value), tape.gradient(value, logits).numpy()

    start, options = np.zeros(regions.max() + 1), {"ftol": 1e-4, "maxfun": 20}
    solution = scipy.optimize.minimize(
        compute_value_and_gradient, start, jac=True, method="L-BFGS-B", options=options
    )
    return tf.nn.softmax(solution.x).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--num_samples", type=int, default=10_000)
    options = parser.parse_args()
    posterior = bayesgan_tf.load(options.workdir)
    config.parse_config([str(RunDirectory(options.workdir).config_path)])
    scorer = ImageScorer(Scoring("torchvision"), config.load_dataset())

    region_weights = posterior.model.generators.region_weights.numpy()
    region_count = len(region_weights)
    samples_per_region = options.num_samples // region_count
    regions = np.repeat(np.arange(region_count), samples_per_region)
    codec = ImageCodec(posterior.codec.shape)
    batches = [
        codec.encode_rows(posterior.generate(samples_per_region, seed=region, region=region))[0]
        for region in range(region_count)
    ]
    outputs = scorer.compute_features(batches, len(regions), "Scoring")
    features = np.stack([row for row, _ in outputs])
    fid = WeightedFID(scorer.load_real_features(len(regions))[:], features)
    real_probs = posterior.model.classify_batches(batches).probabilities[:, 0]

    weightings = {
        "Equal": np.ones(len(regions)),
        "The run's region weights": region_weights[regions],
        "The discriminators' odds, for each sample": real_probs / (1 - real_probs),
        "Region weights fitted to the FID itself": fit_region_weights(fid, regions)[regions],
    }
    for name, weights in weightings.items():
        print(f"| {name} | {float(fid(tf.constant(weights, tf.float64))):.1f} |")
    region_means = features.reshape(region_count, samples_per_region, -1).mean(axis=1)
    explained_fraction = region_means.var(axis=0).sum() / features.var(axis=0).sum()
    print(f"The generators' means explain {explained_fraction:.0%} of the variance.")


if __name__ == "__main__":
    main()
