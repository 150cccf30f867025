"""Folded Hamiltonian Monte Carlo for Bayesian GANs.

The public names are imported on first use, so that `--help` does not import TensorFlow.
"""

from typing import TYPE_CHECKING

from bayesgan_tf.lazy_imports import create_lazy_getattr
from bayesgan_tf.runtime import enable_onednn

if TYPE_CHECKING:
    from bayesgan_tf.mcmc import FHMCKernel, SGFHMCKernel, SGHMCKernel, sample
    from bayesgan_tf.models import (
        BayesianGAN,
        BayesianNetwork,
        DiscriminatorEnsemble,
        GeneratorEnsemble,
    )
    from bayesgan_tf.serving import load

__all__ = [
    "BayesianGAN",
    "BayesianNetwork",
    "DiscriminatorEnsemble",
    "FHMCKernel",
    "GeneratorEnsemble",
    "SGFHMCKernel",
    "SGHMCKernel",
    "load",
    "sample",
]
__getattr__ = create_lazy_getattr(
    __name__,
    {
        "BayesianGAN": "models",
        "BayesianNetwork": "models",
        "DiscriminatorEnsemble": "models",
        "FHMCKernel": "mcmc",
        "GeneratorEnsemble": "models",
        "SGFHMCKernel": "mcmc",
        "SGHMCKernel": "mcmc",
        "load": "serving",
        "sample": "mcmc",
    },
)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


enable_onednn()
