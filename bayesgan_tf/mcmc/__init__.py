"""Markov chain kernels for `tfp.mcmc`. This package does not depend on GANs, Keras or gin.

The public names load on first use, so that loading a trained model does not import TFP.
"""

from typing import TYPE_CHECKING

from bayesgan_tf.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from bayesgan_tf.mcmc.fhmc import FHMCKernel, FHMCResults
    from bayesgan_tf.mcmc.kronecker import KroneckerPreconditioner
    from bayesgan_tf.mcmc.mixture import Mixture
    from bayesgan_tf.mcmc.preconditioners import DiagonalPreconditioner, Preconditioner
    from bayesgan_tf.mcmc.results import SGFHMCResults, SGHMCResults, create_sgfhmc_results
    from bayesgan_tf.mcmc.sampling import Samples, sample
    from bayesgan_tf.mcmc.schedules import Anneal, Schedule
    from bayesgan_tf.mcmc.sgfhmc import SGFHMCKernel
    from bayesgan_tf.mcmc.sghmc import SGHMCKernel
    from bayesgan_tf.mcmc.state import StateLayout
    from bayesgan_tf.mcmc.summary import Summary
    from bayesgan_tf.mcmc.targets import Estimate, Target

__all__ = [
    "Anneal",
    "DiagonalPreconditioner",
    "Estimate",
    "FHMCKernel",
    "FHMCResults",
    "KroneckerPreconditioner",
    "Mixture",
    "Preconditioner",
    "SGFHMCKernel",
    "SGFHMCResults",
    "SGHMCKernel",
    "SGHMCResults",
    "Samples",
    "Schedule",
    "StateLayout",
    "Summary",
    "Target",
    "create_sgfhmc_results",
    "sample",
]
_SUBMODULES = {
    "Anneal": "schedules",
    "DiagonalPreconditioner": "preconditioners",
    "Estimate": "targets",
    "FHMCKernel": "fhmc",
    "FHMCResults": "fhmc",
    "KroneckerPreconditioner": "kronecker",
    "Mixture": "mixture",
    "Preconditioner": "preconditioners",
    "SGFHMCKernel": "sgfhmc",
    "SGFHMCResults": "results",
    "SGHMCKernel": "sghmc",
    "SGHMCResults": "results",
    "Samples": "sampling",
    "Schedule": "schedules",
    "StateLayout": "state",
    "Summary": "summary",
    "Target": "targets",
    "create_sgfhmc_results": "results",
    "sample": "sampling",
}

__getattr__ = create_lazy_getattr(__name__, _SUBMODULES)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
