"""Mode weights and convergence diagnostics for a run of `FHMCKernel`."""

import dataclasses
import logging
import math
import textwrap

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from scipy.sparse.csgraph import connected_components

_MAX_R_HAT = 1.05
_MIN_BATCH_COUNT = 20
_COLUMNS_PER_BLOCK = 16


@dataclasses.dataclass(frozen=True)
class Summary:
    """A run's printable diagnostics. The modes are the visited regions, in descending weight.

    Attributes:
        weights: Each mode's fraction of the draws.
        standard_errors: The weights' standard errors, from batch means.
        means: Each mode's mean, `[modes, size]`, over the flattened state.
        exchange_rates: The probability of a transition from the row's mode to the column's.
        r_hat: The split R-hat of each coordinate.
        ess: The effective sample size of each coordinate, over all chains.
        num_divergent: The number of draws whose trajectory diverged.
        is_crowded: Whether `num_modes` was too small.
    """

    weights: np.ndarray
    standard_errors: np.ndarray
    means: np.ndarray
    exchange_rates: np.ndarray
    r_hat: np.ndarray
    ess: np.ndarray
    num_divergent: int
    is_crowded: bool

    @property
    def warnings(self) -> list[str]:
        """A message for each diagnostic that failed."""
        messages = []
        group_count, groups = connected_components(self.exchange_rates > 0, connection="strong")
        if group_count > 1:
            group_list = " | ".join(
                " ".join(map(str, np.flatnonzero(groups == group))) for group in range(group_count)
            )
            messages.append(
                f"These groups of modes never exchanged chains: {group_list}. The weights reflect "
                "only the chains' initial assignment, and are invalid."
            )
        if self.is_crowded:
            messages.append(
                "num_modes was too small: the search found more modes than it allows. Some modes "
                "are missing, so the weights are invalid. Increase num_modes."
            )
        if not self.r_hat.max() <= _MAX_R_HAT:
            messages.append(
                f"R-hat is above {_MAX_R_HAT}: the chains have not converged. Increase "
                "num_burnin_steps or num_results."
            )
        if self.num_divergent:
            messages.append(
                f"{self.num_divergent} trajectories diverged or left the support, so the draws may "
                "miss a narrow part of the target. Reparameterize the target, or pass a bijector."
            )
        return messages

    def __str__(self) -> str:
        lines = ["mode   weight  std. error  exit rate  top destination  mean"]
        for mode, rates in enumerate(self.exchange_rates - np.diag(np.diag(self.exchange_rates))):
            mean = " ".join(f"{value:.3g}" for value in self.means[mode, :5])
            lines.append(
                f"{mode:4}  {self.weights[mode]:7.4f}  {self.standard_errors[mode]:10.4f}"
                f"  {rates.sum():9.1%}  {rates.argmax() if rates.any() else '-':>15}"
                f"  [{mean}{' ...' * (self.means.shape[1] > 5)}]"
            )
        lines.append(
            f"Largest R-hat {self.r_hat.max():.3f}, smallest ESS {self.ess.min():,.0f}, "
            f"{self.num_divergent} divergences."
        )
        return "\n".join(lines + [textwrap.fill(f"WARNING: {text}", 100) for text in self.warnings])


def summarize_draws(
    draws: np.ndarray, regions: np.ndarray, num_divergent: int, is_crowded: bool
) -> Summary:
    """Summarizes draws `[steps, chains, size]` and their regions `[steps, chains]`."""
    step_count, chain_count, size = draws.shape
    counts = np.bincount(regions.ravel())
    sorted_regions = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    mode_mask = regions[..., None] == sorted_regions
    modes = mode_mask.argmax(axis=-1)
    transitions = np.zeros([len(sorted_regions)] * 2)
    np.add.at(transitions, (modes[:-1], modes[1:]), 1)
    batches = np.array_split(mode_mask, min(math.ceil(_MIN_BATCH_COUNT / chain_count), step_count))
    batch_means = np.concatenate([batch.mean(axis=0) for batch in batches])
    blocks = np.array_split(draws, math.ceil(size / _COLUMNS_PER_BLOCK), axis=2)
    r_hat, ess = np.concatenate([_compute_diagnostics(block) for block in blocks], axis=1)
    return Summary(
        weights=mode_mask.mean(axis=(0, 1)),
        standard_errors=batch_means.std(axis=0, ddof=1) / np.sqrt(len(batch_means)),
        means=np.array(
            [draws[mask].mean(axis=0, dtype=float) for mask in np.moveaxis(mode_mask, 2, 0)]
        ),
        exchange_rates=transitions / np.maximum(transitions.sum(axis=1, keepdims=True), 1),
        r_hat=r_hat,
        ess=ess,
        num_divergent=num_divergent,
        is_crowded=is_crowded,
    )


def _compute_diagnostics(draws: np.ndarray) -> np.ndarray:
    """Returns R-hat and ESS. Each chain is split in two, so that one chain is enough."""
    half_length = len(draws) // 2
    halves = np.concatenate([draws[:half_length], draws[-half_length:]], axis=1, dtype=float)
    # TFP returns the variance ratio, of which R-hat is the square root.
    r_hat = np.sqrt(tfp.mcmc.potential_scale_reduction(halves))
    logger = tf.get_logger()
    logger.addFilter(_should_log_record)
    try:
        ess = tfp.mcmc.effective_sample_size(
            halves, filter_beyond_positive_pairs=True, cross_chain_dims=1
        )
    finally:
        logger.removeFilter(_should_log_record)
    return np.array([r_hat, ess])


def _should_log_record(record: logging.LogRecord) -> bool:
    """Drops the warning about the complex-to-real cast in TFP's autocorrelation."""
    return "discard the imaginary part" not in record.getMessage()
