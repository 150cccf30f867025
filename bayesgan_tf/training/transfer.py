"""Initializes a model from the weights of another run, for `--init_from`."""

import math
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from bayesgan_tf.models import BayesianGAN
from bayesgan_tf.models.chains import Chains
from bayesgan_tf.models.ensembles import Ensemble
from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.training.experiment import Experiment

# For each of the new discriminators' logits, the index of the source's that matches it, or -1.
type OutputMap = np.ndarray


def initialize_from_run(experiment: Experiment, path: Path) -> int:
    """Copies the mean networks of the run at `path` into `experiment.model`.

    The samplers keep their initial state, so the two runs may differ in any sampler setting.

    Returns:
        The step of the source's checkpoint.

    Raises:
        ValueError: If the runs differ in the examples' shape or in their networks.
    """
    directory, model, dataset = RunDirectory(path), experiment.model, experiment.dataset
    description = directory.require_checkpoint().data
    if (shape := tuple(description["codec"]["shape"])) != dataset.shape:
        raise ValueError(
            f"--init_from={path} takes examples of shape {shape}, but this run's have shape "
            f"{dataset.shape}."
        )
    source = directory.load_model("float32")
    output_map = _match_outputs(
        _list_outputs(source, description["classes"]), _list_outputs(model, dataset.classes)
    )
    try:
        _copy_ensemble(source.discriminators, model.discriminators, output_map)
        if source.generators is not None and model.generators is not None:
            _copy_ensemble(source.generators, model.generators, None)
    except ValueError as error:
        raise ValueError(
            f"--init_from={path} has other networks: {error} Remove the bindings of the networks, "
            "which default to that run's."
        ) from None
    if model.past_average is not None:
        model.past_average.position.assign(model.discriminators.members.position.numpy())
    return int(source.step)


def _list_outputs(model: BayesianGAN, classes: Sequence[str]) -> list[tuple[str, str]]:
    """Identifies each of the discriminators' logits."""
    if not model.is_classifier:
        return [("real", "")]
    return [*(("class", name) for name in classes), ("generated", "")]


def _match_outputs(source: list[tuple[str, str]], target: list[tuple[str, str]]) -> OutputMap:
    indices = {output: index for index, output in enumerate(source)}
    return np.array([indices.get(output, -1) for output in target])


def _copy_ensemble(source: Ensemble, target: Ensemble, output_map: OutputMap | None) -> None:
    """With fewer members it keeps the regions of highest weight, and with more it repeats them."""
    if (source.trunk is None) != (target.trunk is None):
        owner = "this run's" if source.trunk is None else "its"
        raise ValueError(f"only {owner} {target.name} share a trunk.")
    if source.trunk is not None and target.trunk is not None:
        _copy_chains(source.trunk, target.trunk, np.zeros(1, int), None, target.name)
    ranking = np.argsort(-source.region_weights.numpy(), kind="stable")
    regions = np.resize(np.sort(ranking[: target.num_members]), target.num_members)
    _copy_chains(source.members, target.members, regions, output_map, target.name)


def _copy_chains(
    source: Chains, target: Chains, regions: np.ndarray, output_map: OutputMap | None, name: str
) -> None:
    """Starts chain j of `target` at the mean of region `regions[j]` of `source`."""
    source_network, network = source.get_network(), target.get_network()
    source_arrays = _split_position(source.read_result("mixture.means").numpy(), source_network)
    source_arrays += [buffer.numpy() for buffer in source.mean_buffers]
    arrays = _split_position(target.position.numpy(), network)
    weight_count = len(arrays)
    arrays += [buffer.numpy() for buffer in target.buffers]
    if len(source_arrays) != len(arrays):
        raise ValueError(
            f"its {name} have {len(source_arrays)} variables in their {target.name}, and this "
            f"run's have {len(arrays)}."
        )
    output_ids = set() if output_map is None else _find_output_weights(network, len(output_map))
    variables = network.trainable_variables + network.non_trainable_variables
    for variable, source_array, array in zip(variables, source_arrays, arrays, strict=True):
        is_output = id(variable) in output_ids
        axes = slice(1, -1 if is_output else None)
        if source_array.shape[axes] != array.shape[axes]:
            raise ValueError(
                f"{variable.path} of the {name} has shape {source_array.shape[1:]} there, and "
                f"{array.shape[1:]} in this run."
            )
        if is_output and output_map is not None:
            array[...] = np.where(output_map >= 0, source_array[regions][..., output_map], array)
        elif array.dtype.kind == "f":  # The others are dropout seeds, which must stay distinct.
            array[...] = source_array[regions]
    rows = [array.reshape(len(regions), -1) for array in arrays[:weight_count]]
    target.assign_initial_state(np.concatenate(rows, axis=1), arrays[weight_count:])


def _split_position(position: np.ndarray, network: keras.Model) -> list[np.ndarray]:
    """Returns a copy of each trainable weight, `[chains, *shape]`."""
    shapes = [tuple(variable.shape) for variable in network.trainable_variables]
    parts = np.split(position, np.cumsum(list(map(math.prod, shapes)))[:-1], axis=1)
    return [part.reshape(-1, *shape).copy() for part, shape in zip(parts, shapes, strict=True)]


def _find_output_weights(network: keras.Model, output_count: int) -> set[int]:
    """Returns the IDs of the last layer's weights that have one column for each logit."""
    layer_paths = {
        id(variable): variable.path.rpartition("/")[0]
        for variable in network.trainable_variables
        if tuple(variable.shape[-1:]) == (output_count,)
    }
    last_path = next(reversed(layer_paths.values()), None)
    return {key for key, path in layer_paths.items() if path == last_path}
