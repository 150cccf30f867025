"""Targets with known answers, written once for both TensorFlow and JAX.

A target's `log_prob(x, xp)` takes positions `[..., size]` and an array namespace: `jax.numpy`, or
`TENSORFLOW` below. `assign_modes` maps draws to modes of probabilities `weights`.
"""

import dataclasses
import itertools
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import stats
from sklearn import datasets

TENSORFLOW = types.SimpleNamespace(
    sum=tf.reduce_sum,
    exp=tf.exp,
    log=tf.math.log,
    log1p=tf.math.log1p,
    einsum=tf.einsum,
    stack=tf.stack,
    logaddexp=lambda a, b: a + tf.nn.softplus(b - a),
    logsumexp=tf.reduce_logsumexp,
)
UNEVEN_WEIGHTS = np.array([0.5, 0.25, 0.15, 0.1])


@dataclasses.dataclass
class Target:
    """`centers` holds a point in each mode, and `scale` is the deviation of dispersed starts."""

    log_prob: Callable[[Any, Any], Any]
    weights: np.ndarray
    centers: np.ndarray
    scale: float
    assign_modes: Callable[[np.ndarray], np.ndarray] | None = None
    min_deviation: float = 0.1  # Over all modes. The peers receive it.

    @property
    def size(self) -> int:
        return self.centers.shape[1]

    def create_initial_state(self, kind: str, num_chains: int, seed: int) -> np.ndarray:
        """Chains that are "dispersed", in "one mode" (the lightest), or evenly in "every mode"."""
        noise = np.random.default_rng(seed).normal(size=(num_chains, self.size))
        starts = {
            "dispersed": self.scale * noise,
            "one mode": self.centers[np.full(num_chains, self.weights.argmin())],
            "every mode": self.centers[np.arange(num_chains) % len(self.weights)] + 0.1 * noise,
        }
        return starts[kind].astype(np.float32)

    def compute_total_variation(self, draws: np.ndarray) -> float:
        labels = self.assign_modes(np.reshape(draws, [-1, self.size]))
        fractions = np.bincount(labels, minlength=len(self.weights)) / len(labels)
        return float(np.abs(fractions - self.weights).sum() / 2)


def create_mixture(
    size: int,
    seed: int,
    weights: np.ndarray = UNEVEN_WEIGHTS,
    centers: np.ndarray | None = None,
    deviations: tuple[float, float] = (0.1, 1.0),
    degrees_of_freedom: float | None = None,
    curvature: float = 0.0,
) -> Target:
    """Rotated modes whose deviations span `deviations`, each times a factor from 0.7 to 1.3.

    `degrees_of_freedom` makes them Student-t, and `curvature` makes them banana-shaped.
    """
    random = np.random.default_rng(seed)
    count = len(weights)
    if centers is None:
        # The centers lie at least 12 apart, so that HMC moves cannot cross between modes.
        draws = (
            random.normal(scale=max(4, 16 / size**0.5), size=(count, size))
            for _ in itertools.count()
        )
        centers = next(
            c for c in draws if np.sort(np.linalg.norm(c[:, None] - c, axis=-1), None)[count] > 12
        )
    scales = np.geomspace(*deviations[::-1], size) * random.uniform(0.7, 1.3, (count, 1))
    rotations = np.reshape(stats.special_ortho_group.rvs(size, count, random), (count, size, size))
    whiteners, means = np.float32(rotations / scales[:, None]), np.float32(centers)
    constants = np.float32(np.log(weights) - np.log(scales).sum(1))
    last_axis = np.float32(np.arange(size) == size - 1)

    def compute_component_log_probs(x: Any, xp: Any) -> Any:
        z = xp.einsum("...kd,kde->...ke", x[..., None, :] - means, whiteners)
        if curvature:  # A shear, which keeps the volume.
            z = z - curvature * (z[..., :1] ** 2 - 1) * last_axis
        distances = xp.sum(z * z, -1)
        if degrees_of_freedom is None:
            return constants - distances / 2
        return constants - (degrees_of_freedom + size) / 2 * xp.log1p(
            distances / degrees_of_freedom
        )

    def assign_modes(x: np.ndarray) -> np.ndarray:
        # Drawing from the posterior over components gives the true weights even if they overlap.
        values = compute_component_log_probs(tf.constant(x, tf.float32), TENSORFLOW).numpy()
        return np.argmax(values + np.random.default_rng(0).gumbel(size=values.shape), axis=-1)

    scale = float(np.sqrt(np.mean(np.square(centers)) + deviations[1] ** 2))
    return Target(
        lambda x, xp: xp.logsumexp(compute_component_log_probs(x, xp), -1),
        weights,
        centers,
        scale,
        assign_modes,
        float(scales.min()),
    )


def create_grid(side: int, seed: int, spacing: float = 4.0) -> Target:
    axis = spacing * (np.arange(side) - (side - 1) / 2)
    weights = np.random.default_rng(seed).uniform(1, 4, side**2)
    centers = np.array(list(itertools.product(axis, axis)))
    return create_mixture(2, seed, weights / weights.sum(), centers, deviations=(0.1, 0.3))


def create_label_switching(values: np.ndarray, count: int) -> Target:
    """A Gaussian mixture's means and log deviations, whose permutations are all equally likely."""
    data = np.float32(stats.zscore(values))
    permutations = list(itertools.permutations(range(count)))

    def compute_log_prob(x: Any, xp: Any) -> Any:
        means, log_scales = x[..., None, :count], x[..., None, count:]
        log_densities = -0.5 * ((data[:, None] - means) * xp.exp(-log_scales)) ** 2 - log_scales
        prior = xp.sum(x[..., :count] ** 2, -1) / 8 + xp.sum((x[..., count:] + 1) ** 2, -1) / 2
        return xp.sum(xp.logsumexp(log_densities, -1), -1) - prior

    def assign_modes(x: np.ndarray) -> np.ndarray:
        ranks = np.argsort(np.argsort(x[:, :count]))
        return np.argmax((ranks[:, None] == np.array(permutations)).all(-1), axis=-1)

    groups = np.array_split(np.sort(data), count)
    fit = np.array([[group.mean() for group in groups], [np.log(group.std()) for group in groups]])
    min_deviation = float(np.exp(fit[1].min()) / len(groups[0]) ** 0.5)
    centers = np.array([fit[:, order].ravel() for order in permutations])
    return Target(
        compute_log_prob,
        np.full(len(permutations), 1 / len(permutations)),
        centers,
        1.5,
        assign_modes,
        min_deviation,
    )


def create_narrow_mode() -> Target:
    """Half of the mass lies in a mode a hundred times narrower than the other."""

    def compute_log_prob(x: Any, xp: Any) -> Any:
        narrow = -xp.sum(((x - 3) / 0.01) ** 2, -1) / 2 - 10 * float(np.log(0.01))
        return xp.logsumexp(xp.stack([-xp.sum(x * x, -1) / 2, narrow], -1), -1)

    centers = np.array([[0.0], [3.0]]).repeat(10, axis=1)
    return Target(
        compute_log_prob, np.full(2, 0.5), centers, 3.0, lambda x: 1 * (abs(x - 3) < 0.1).all(-1)
    )


def create_unimodal_target(log_prob: Callable[[Any, Any], Any], size: int) -> Target:
    return Target(log_prob, np.ones(1), np.zeros((1, size)), 1.0)


def create_logistic_regression() -> Target:
    """Diagnosis from 30 correlated features (Wisconsin breast cancer), with a N(0, 1) prior."""
    x, y = datasets.load_breast_cancer(return_X_y=True)
    signed = np.float32(np.c_[stats.zscore(x), np.ones(len(x))] * (2 * y[:, None] - 1))

    def compute_log_prob(w: Any, xp: Any) -> Any:
        margins = xp.einsum("...d,nd->...n", w, signed)
        return -xp.sum(xp.logaddexp(0.0, -margins), -1) - xp.sum(w * w, -1) / 2

    return create_unimodal_target(compute_log_prob, 31)


def create_eight_schools() -> Target:
    """Rubin's (1981) coaching effects, non-centered, with a half-Cauchy prior on the scale."""
    effects = np.float32([28, 8, -3, 7, -1, 1, 18, 12])
    errors = np.float32([15, 10, 16, 11, 9, 11, 10, 18])

    def compute_log_prob(x: Any, xp: Any) -> Any:
        mean, log_scale, z = x[..., 0], x[..., 1], x[..., 2:]
        residuals = (effects - mean[..., None] - xp.exp(log_scale)[..., None] * z) / errors
        prior = -(mean**2) / 50 + log_scale - xp.log1p(xp.exp(2 * log_scale) / 25)
        return prior - xp.sum(z * z + residuals**2, -1) / 2

    return create_unimodal_target(compute_log_prob, 10)


def create_linear_regression() -> Target:
    """Disease progression from 10 features (diabetes), with an unknown noise level."""
    x, y = (np.float32(stats.zscore(a)) for a in datasets.load_diabetes(return_X_y=True))

    def compute_log_prob(p: Any, xp: Any) -> Any:
        residuals = y - xp.einsum("...d,nd->...n", p[..., 1:], x)
        nll = xp.sum(residuals**2, -1) * xp.exp(-2 * p[..., 0]) / 2 + len(y) * p[..., 0]
        return -nll - xp.sum(p * p, -1) / 2

    return create_unimodal_target(compute_log_prob, 11)


# The defaults were chosen on these.
TUNING_TARGETS: dict[str, Callable[[], Target]] = {
    "gaussians_2d": lambda: create_mixture(2, 0),
    "gaussians_10d": lambda: create_mixture(10, 1),
    "gaussians_30d": lambda: create_mixture(30, 2),
    "gaussians_100d": lambda: create_mixture(100, 3),
    "heavy_tails_10d": lambda: create_mixture(10, 4, degrees_of_freedom=3.0),
    "bananas_5d": lambda: create_mixture(5, 5, curvature=2.0),
    "grid_25": lambda: create_grid(5, 6),
    "iris_labels": lambda: create_label_switching(datasets.load_iris().data[:, 2], 3),
    "logistic_31d": create_logistic_regression,
    "eight_schools": create_eight_schools,
}

# These were first run once the defaults were fixed.
HELD_OUT_TARGETS: dict[str, Callable[[], Target]] = {
    "seven_gaussians_8d": lambda: create_mixture(
        8, 10, 0.65 ** np.arange(7) / sum(0.65 ** np.arange(7))
    ),
    "stiff_gaussians_6d": lambda: create_mixture(6, 11, deviations=(0.005, 1.0)),
    "very_heavy_tails_3d": lambda: create_mixture(3, 12, degrees_of_freedom=1.5),
    "bent_heavy_50d": lambda: create_mixture(50, 13, degrees_of_freedom=8.0, curvature=0.7),
    "wine_labels": lambda: create_label_switching(datasets.load_wine().data[:, 6], 2),
    "linear_11d": create_linear_regression,
}
# The default settings fail on these.
FAILURE_TARGETS: dict[str, Callable[[], Target]] = {
    "grid_100": lambda: create_grid(10, 20),
    "needle_10d": create_narrow_mode,
}
