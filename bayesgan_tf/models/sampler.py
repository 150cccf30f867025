"""The kernel's settings for network weights."""

import dataclasses
from typing import Any

import tensorflow as tf

from bayesgan_tf import mcmc
from bayesgan_tf.mcmc.results import create_sgfhmc_results
from bayesgan_tf.mcmc.targets import Target
from bayesgan_tf.models.serialization import ArgumentsConfig, register

_MAX_FULL_SIZE = 0  # The mixture over network weights always has diagonal covariances.


@register
class _SavedAnneal(mcmc.Anneal, ArgumentsConfig):
    """Adds Keras's config methods to `Anneal`, whose package does not depend on Keras."""


@register
class _SavedDiagonalPreconditioner(mcmc.DiagonalPreconditioner, ArgumentsConfig):
    """The same for `DiagonalPreconditioner`."""


@register
class _SavedKroneckerPreconditioner(mcmc.KroneckerPreconditioner, ArgumentsConfig):
    """The same for `KroneckerPreconditioner`."""


_SAVED_CLASSES: dict[type, type] = {
    mcmc.Anneal: _SavedAnneal,
    mcmc.DiagonalPreconditioner: _SavedDiagonalPreconditioner,
    mcmc.KroneckerPreconditioner: _SavedKroneckerPreconditioner,
}


@register
@dataclasses.dataclass(frozen=True)
class Sampler(ArgumentsConfig):
    """The arguments of `SGFHMCKernel`, with defaults for the weights of a GAN.

    With preconditioning, the update is Adam's with a learning rate of `step_size / friction` and a
    first decay rate of `1 - friction`, plus noise. The default has no momentum, which makes
    simultaneous updates of the generators and the discriminators oscillate.

    `preconditioner` may also be a class, such as `KroneckerPreconditioner`, which is called with
    `memory=preconditioner_memory`. `precondition=False` disables any preconditioner.
    """

    step_size: mcmc.Schedule = 5e-4
    friction: float = 1.0
    temperature: mcmc.Schedule = 1e-3
    prior_variance: float | None = 10.0
    precondition: bool = True
    preconditioner_memory: int = 1000
    cross_mode_prob: float = 0.3
    num_warmup_steps: int = 500
    memory: int = 200
    weight_memory: int = 150
    min_share: float = 0.02
    preconditioner: Any = None

    def __post_init__(self) -> None:
        preconditioner = self.preconditioner if self.precondition else None
        if callable(preconditioner):
            preconditioner = preconditioner(memory=self.preconditioner_memory)
        object.__setattr__(self, "preconditioner", preconditioner)

    def create_kernel(self, target: Target) -> "mcmc.SGFHMCKernel":
        return mcmc.SGFHMCKernel(target, max_full_size=_MAX_FULL_SIZE, **super().get_arguments())

    def create_results(self, position: tf.Tensor, layout: mcmc.StateLayout) -> mcmc.SGFHMCResults:
        """Returns the kernel's initial results. Unlike `create_kernel`, it does not import TFP."""
        preconditioner = self.preconditioner
        if preconditioner is None and self.precondition:
            preconditioner = mcmc.DiagonalPreconditioner(self.preconditioner_memory)
        return create_sgfhmc_results(
            position, layout, preconditioner, self.step_size, self.temperature, _MAX_FULL_SIZE
        )

    def get_arguments(self) -> dict[str, Any]:
        return {
            name: saved(**vars(value)) if (saved := _SAVED_CLASSES.get(type(value))) else value
            for name, value in super().get_arguments().items()
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Sampler":
        originals = {saved: original for original, saved in _SAVED_CLASSES.items()}
        arguments = vars(super().from_config(config))
        return cls(
            **{
                name: original(**vars(value)) if (original := originals.get(type(value))) else value
                for name, value in arguments.items()
            }
        )
