"""Runs `FHMCKernel` on a target, and returns the draws with their summary."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from tqdm import tqdm

from bayesgan_tf.mcmc.fhmc import FHMCKernel, FHMCResults
from bayesgan_tf.mcmc.state import StateLayout
from bayesgan_tf.mcmc.structures import State, call_with_state, convert_state, get_part_paths
from bayesgan_tf.mcmc.summary import Summary, summarize_draws
from bayesgan_tf.mcmc.targets import Target, create_estimate

_STEPS_PER_CALL = 100


class Samples(NamedTuple):
    """The draws, as arrays `[num_results, chains, ...]` in the state's structure, and a summary."""

    draws: State
    summary: Summary

    def to_arviz(self) -> Any:
        """Converts the draws for ArviZ. Variables take the state's keys or field names."""
        import arviz

        parts = tf.nest.flatten(self.draws)
        names = _get_variable_names(self.draws)
        posterior = {name: part.swapaxes(0, 1) for name, part in zip(names, parts, strict=True)}
        return arviz.from_dict({"posterior": posterior})


def sample(
    target_log_prob_fn: Target,
    start: State,
    num_results: int = 1000,
    num_burnin_steps: int = 1000,
    *,
    bijector: Any = None,
    seed: Any = 0,
    progress: bool = True,
    jit_compile: bool = True,
    **kernel_settings: Any,
) -> Samples:
    """Compiles `FHMCKernel`, warms it up, draws from the target, and summarizes the draws.

    Example:
        >>> tfd = tfp.distributions
        >>> target = tfd.MixtureSameFamily(
        ...     tfd.Categorical(probs=[0.7, 0.3]), tfd.Normal([-20.0, 20.0], 1.0))
        >>> draws, summary = sample(target.log_prob, tf.zeros(32), progress=False)
        >>> draws.shape, summary.weights.round(1).tolist(), summary.warnings
        ((1000, 32), [0.7, 0.3], [])

    Args:
        target_log_prob_fn: As for `FHMCKernel`.
        start: The chains' initial state: a tensor, or a list, named tuple or dict of parts. The
            draws have one chain axis however many this has.
        num_results: The number of draws to keep from each chain.
        num_burnin_steps: The number of steps to discard, which are also the kernel's warm-up.
        bijector: Maps free coordinates to the support, as in `TransformedTransitionKernel`.
            `initial_modes` are then in the free coordinates.
        seed: An integer, or a stateless seed.
        progress: Whether to show a progress bar, and to print the summary. If not, the
            summary's warnings are raised as Python warnings.
        jit_compile: Whether to use XLA. Turn it off for a target that XLA cannot compile.
        **kernel_settings: Passed to `FHMCKernel`.
    """
    if num_results < 4:
        raise ValueError(f"The summary needs num_results of at least 4, not {num_results}.")
    start = convert_state(start)
    chain_shape = create_estimate(call_with_state(target_log_prob_fn, start)).log_prob.shape
    layout = StateLayout(start, chain_shape, bijector)
    kernel = FHMCKernel(
        layout.unconstrain_target(target_log_prob_fn),
        **{"num_adaptation_steps": num_burnin_steps} | kernel_settings,
    )

    def trace_step(free_state: State, results: FHMCResults) -> tuple:
        return layout.constrain_state(free_state), results.region, results.is_divergent

    @tf.function(jit_compile=jit_compile, autograph=False)
    def run_steps(free_state: State, results: FHMCResults, seed: tf.Tensor) -> tuple:
        free_draws, trace, results = tfp.mcmc.sample_chain(
            _STEPS_PER_CALL,
            free_state,
            results,
            kernel,
            trace_fn=trace_step,
            return_final_kernel_results=True,
            seed=seed,
        )
        return tf.nest.map_structure(lambda part: part[-1], free_draws), trace, results

    free_state = layout.unconstrain_state(start)
    results = kernel.bootstrap_results(free_state)  # Eagerly, so that an invalid start raises.
    burnin_call_count = math.ceil(num_burnin_steps / _STEPS_PER_CALL)
    call_count = burnin_call_count + math.ceil(num_results / _STEPS_PER_CALL)
    seeds = tf.random.split([0, seed] if isinstance(seed, int) else seed, call_count)
    traces = []
    with tqdm(total=call_count * _STEPS_PER_CALL, unit="step", disable=not progress) as bar:
        for index, call_seed in enumerate(seeds):
            phase = "Warming up" if index < burnin_call_count else "Sampling"
            bar.set_description(phase if index else "Compiling and searching")
            free_state, trace, results = run_steps(free_state, results, call_seed)
            if index >= burnin_call_count:
                traces.append(trace)
            bar.update(_STEPS_PER_CALL)

    def concatenate_chunks(*chunks: tf.Tensor) -> np.ndarray:
        values = np.concatenate(chunks)[:num_results]
        return values.reshape(num_results, -1, *values.shape[1 + chain_shape.rank :])

    draws, regions, is_divergent = tf.nest.map_structure(concatenate_chunks, *traces)
    flat_parts = [part.reshape(*regions.shape, -1) for part in tf.nest.flatten(draws)]
    flat_draws = np.concatenate(flat_parts, axis=-1) if len(flat_parts) > 1 else flat_parts[0]
    summary = summarize_draws(
        flat_draws, regions, int(is_divergent.sum()), bool(results.is_crowded)
    )
    if progress:
        print(summary)
    else:
        for message in summary.warnings:
            warnings.warn(message, stacklevel=2)
    return Samples(draws, summary)


def _get_variable_names(state: State) -> list[str]:
    """Joins each part's path with dots. Unnamed parts are "x0", "x1" and so on, or a single "x"."""
    paths = get_part_paths(state)
    if paths in ([()], [(0,)]):
        return ["x"]
    return [("x" if isinstance(path[0], int) else "") + ".".join(map(str, path)) for path in paths]
