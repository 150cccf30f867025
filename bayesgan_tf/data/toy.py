"""Two small sets that need no download."""

import numpy as np

from bayesgan_tf.data.arrays import from_arrays
from bayesgan_tf.data.datasets import Dataset


def digits() -> Dataset:
    """scikit-learn's 8x8 digits (Alpaydin and Kaynak, 1998): 1,297 to train on and 500 to test."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    x, y = np.rint(bunch.images * 255 / 16).astype(np.uint8), bunch.target
    test, train = np.split(np.random.RandomState(0).permutation(len(x)), [500])
    return from_arrays({"x": x[train], "y": y[train], "x_test": x[test], "y_test": y[test]})


def synthetic(
    dimension: int = 100,
    latent_size: int = 2,
    num_clusters: int = 10,
    num_examples: int = 10_000,
    size_ratio: float = 1.0,
    seed: int = 0,
) -> Dataset:
    """Eq. 12, once for each cluster k: x = A_k (z + m_k) + noise, labeled with k.

    The offsets m_k are five times as wide as z, as in BayesGAN's version of this set.

    Args:
        dimension: The paper's D.
        latent_size: The paper's d, the dimension of each cluster's plane.
        num_clusters: The number of clusters.
        num_examples: The size of the training split, and of the test split.
        size_ratio: Each cluster's expected size over the previous one's.
        seed: Determines the clusters and the examples.
    """
    rng = np.random.RandomState(seed)
    planes = rng.normal(size=(num_clusters, dimension, latent_size))
    offsets = rng.normal(scale=5 * np.sqrt(10), size=(num_clusters, latent_size))
    sizes = size_ratio ** np.arange(num_clusters)
    y = rng.choice(num_clusters, 2 * num_examples, p=sizes / sizes.sum())
    latents = rng.normal(offsets[y], np.sqrt(10))
    x = rng.normal(np.einsum("nij,nj->ni", planes[y], latents), np.sqrt(0.001))
    (x, x_test), (y, y_test) = np.split(x, 2), np.split(y, 2)
    return from_arrays({"x": x, "y": y, "x_test": x_test, "y_test": y_test})
