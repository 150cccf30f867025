"""Exports whole training runs as XLA programs, for a host that has a GPU and JAX but no TensorFlow.

    python benchmarks/export_training.py OUTPUT_DIRECTORY NAME SETTING [SETTING ...]

A setting is a gin file or a binding. `gpu_training.py` runs the programs by their name. They are
the package's own `train_step`, generators and `classify`. The seed, the schedule's length and the
sampler's scalar settings are inputs, so that one compilation serves a whole study.
"""

import argparse
import dataclasses
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import bayesgan_tf  # noqa: F401  Enables oneDNN, which must precede TensorFlow's import.

# isort: split
import gin
import numpy as np
import tensorflow as tf
from export_step import compile_statelessly, read_initial_state
from gpu_training import OUTPUT_BATCH_SIZE, STEPS_PER_CALL, Settings
from training_step import build_experiment

from bayesgan_tf import config, mcmc
from bayesgan_tf.mcmc.targets import Target
from bayesgan_tf.models import Sampler, devices
from bayesgan_tf.outputs import open_output

SOURCE_SIZE = 45_000  # A program gathers its batches from all of lossless CIFAR-10's training set.


@dataclasses.dataclass
class AdjustedSampler:
    """Creates the kernel of `sampler`, under `settings` that are tensors."""

    sampler: Sampler
    settings: Settings

    def create_kernel(self, target: Target) -> mcmc.SGFHMCKernel:
        kernel, settings = self.sampler.create_kernel(target), self.settings
        kernel.memory *= settings.memory_scale
        kernel.num_warmup_steps += tf.cast(settings.cross_mode_delay, tf.int64)
        kernel.local_kernel.temperature *= settings.temperature_scale
        kernel.local_kernel.step_size = lambda step: (
            settings.step_size_scale
            * self.sampler.step_size(settings.time_scale * tf.cast(step, tf.float32))
        )
        return kernel


def export_training(directory: Path, name: str, settings: Sequence[str], precision: str) -> None:
    files = [setting for setting in settings if setting.endswith(".gin")]
    bindings = [setting for setting in settings if setting not in files]
    experiment = build_experiment(files, precision, None, bindings)
    model, shape = experiment.model, experiment.dataset.shape
    ensembles, generators = model.get_ensembles().values(), model.generators

    def train_step(
        index: tf.Tensor, seed: tf.Tensor, values: tf.Tensor, images: tf.Tensor,
        labels: tf.Tensor, rows: tf.Tensor,
    ) -> None:  # fmt: skip
        model.seed, rows = seed, tf.gather(rows, index)
        for ensemble in ensembles:
            for chains in ensemble.chains:
                chains.sampler = AdjustedSampler(ensemble.sampler, Settings(*tf.unstack(values)))
        batch = {"real": tf.gather(images, rows[0])}
        if experiment.labeled_rows is not None:
            batch |= {"labeled": tf.gather(images, rows[1]), "labels": tf.gather(labels, rows[1])}
        model.train_step(batch)

    def generate_pixels(latents: tf.Tensor, regions: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        images = tf.gather(generators(latents, labels), regions, batch_dims=1)
        return experiment.dataset.codec.decode_tensor(images)

    def export_program(
        kind: str, function: Callable[..., Any], *inputs: np.ndarray, repeats: int = 0
    ) -> None:
        with open_output(directory / f"{name}.{kind}.xz") as file:
            file.write(compile_statelessly(model, function, inputs, repeats)[1])

    if model.is_classifier:
        export_program("classify", model.call, np.zeros([OUTPUT_BATCH_SIZE, *shape], np.uint8))
    if generators is not None:
        latents = np.zeros([OUTPUT_BATCH_SIZE, *generators.input_shape], np.float32)
        indices = np.zeros(OUTPUT_BATCH_SIZE, np.int32)
        export_program("generate", generate_pixels, latents, indices, indices)
    export_program(
        "train",
        train_step,
        np.int64(0),
        np.zeros(len(Settings._fields), np.float32),
        np.zeros([SOURCE_SIZE, *shape], np.uint8),
        np.zeros(SOURCE_SIZE, np.int32),
        np.zeros([STEPS_PER_CALL, 2, experiment.batch_size], np.int32),
        repeats=STEPS_PER_CALL,
    )
    with open_output(directory / f"{name}.npz") as file:
        np.savez_compressed(file, **read_initial_state(model))
    description = {
        "settings": settings,
        "steps": gin.get_bindings("Plan")["steps"],
        "batch_size": experiment.batch_size,
        "example_count": len(experiment.dataset.train),
        "label_count": len(experiment.labeled_rows) if model.is_classifier else 0,
        "is_classifier": model.is_classifier,
        "latent_size": None if generators is None else generators.input_shape[0],
    }
    with open_output(directory / f"{name}.json") as file:
        file.write(json.dumps(description).encode())


def export_data(path: Path) -> None:
    config.parse_config(["cifar10_fhmc.gin"])
    dataset, arrays = config.load_dataset(), {}
    for suffix, split in ("", dataset.train), ("_test", dataset.test):
        arrays |= {f"x{suffix}": split.rows[:], f"y{suffix}": split.labels.astype(np.int32)}
    with open_output(path) as file:
        np.savez(file, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("name")
    parser.add_argument("settings", nargs="+")
    parser.add_argument("--precision", default="bfloat16")
    options = parser.parse_args()
    devices.has_accelerator = lambda: True  # Makes the layers use their accelerator ops.
    export_training(options.output_directory, options.name, options.settings, options.precision)
    if not (data_path := options.output_directory / "cifar10.npz").exists():
        export_data(data_path)


if __name__ == "__main__":
    main()
