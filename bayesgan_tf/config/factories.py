"""Registers the configurable names, and creates objects from gin's current configuration."""

import math
import re
from collections.abc import Sequence
from typing import Any

import gin
import keras
import tensorflow as tf

from bayesgan_tf import data, mcmc, models
from bayesgan_tf.config.bindings import read_bindings
from bayesgan_tf.scoring.images import Scoring
from bayesgan_tf.training.experiment import Experiment, ModelClasses, Plan
from bayesgan_tf.training.run import Run

# gin.tf.external_configurables would register these, but it imports the removed Estimator.
_ACTIVATIONS = "elu gelu leaky_relu relu relu6 selu sigmoid silu softplus softsign swish tanh"


def per_example(rate: float) -> float:
    """Returns `rate` over the number of training examples, as in the paper's step size."""
    return rate / len(load_dataset().train)


def per_pixel(rate: float) -> float:
    """Returns `rate` times an image's area, to which a squared gradient norm is inverse."""
    return rate * math.prod(load_dataset().shape[:2])


def limit_steps(steps: int, base_steps: int = 1000, steps_per_example: float = 2.5) -> int:
    """Returns `steps`, or fewer for a small data set, which a longer run would memorize."""
    return min(steps, base_steps + round(steps_per_example * len(load_dataset().train)))


def by_source(synthetic: Any, other: Any) -> Any:
    """Returns `synthetic` for the paper's clusters, and `other` for all other data."""
    return synthetic if _get_source_name() == "synthetic" else other


def named_data(sources: Sequence[str] = (), config: str | None = None) -> str | None:
    """Returns the file `config` if `load_data.source` is one of the data sets named in `sources`.

    That file holds the settings that are known to suit those sets, but not a user's data.
    """
    return config if _get_source_name() in sources else None


for _configurable in (
    Plan,
    by_source,
    limit_steps,
    named_data,
    per_example,
    per_pixel,
    data.load_data,
    data.synthetic,
    mcmc.Anneal,
    mcmc.DiagonalPreconditioner,
    mcmc.KroneckerPreconditioner,
    *(getattr(models, name) for name in models.__all__ if name != "Likelihood"),
):
    gin.register(_configurable)
gin.register(Experiment, denylist=["dataset", "classes"])
gin.register(Scoring, denylist=["inception"])


def _register_activation(name: str) -> None:
    """Registers Keras's function as `tf.nn.<name>`, since Keras cannot serialize TensorFlow's."""

    def activate(x: tf.Tensor) -> tf.Tensor:
        return getattr(keras.activations, name)(x)

    activate.__module__, activate.__name__ = "keras.activations", name
    gin.external_configurable(activate, name, module="tf.nn")


for _name in _ACTIVATIONS.split():
    _register_activation(_name)


def get_data_settings() -> dict[str, Any]:
    """Returns the bound arguments of `load_data`."""
    with gin.config_scope(None):
        return gin.get_bindings(data.load_data)


def load_dataset() -> data.Dataset:
    """Loads the configured data, once for each parsed config."""
    with gin.config_scope(None):
        return gin.config.singleton_value("dataset", gin.get_configurable(data.load_data))


def create_plan() -> Plan:
    return gin.get_configurable(Plan)()


def create_scoring(inception: str = "none") -> Scoring:
    return gin.get_configurable(Scoring)(inception=inception)


def create_experiment() -> Experiment:
    classes = ModelClasses(*map(gin.get_configurable, ModelClasses()))
    return gin.get_configurable(Experiment)(dataset=load_dataset(), classes=classes)


def create_run(
    scoring: Scoring | None = None, strategy: tf.distribute.Strategy | None = None
) -> Run:
    """Builds the configured data and model under `strategy`."""
    plan, scoring = create_plan(), scoring or create_scoring()
    with (strategy or tf.distribute.get_strategy()).scope():
        experiment = create_experiment()
        experiment.model.compile(jit_compile=plan.jit_compile)
    return Run(experiment, plan, scoring, gin.operative_config_str(), read_bindings)


def _get_source_name() -> str:
    """Returns the source without a TFDS config or version. An absolute path matches no name."""
    source = get_data_settings().get("source", "")
    return re.split("[/:]", getattr(source, "__name__", str(source)))[0]
