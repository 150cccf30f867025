"""Exports the training steps that an accelerator would run, with TensorFlow's results.

    python benchmarks/export_step.py OUTPUT_DIRECTORY [--data=cifar10]

`gpu_step.py` then checks and times them on a host that has a GPU and JAX, but no TensorFlow.
"""

import argparse
import lzma
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import bayesgan_tf  # noqa: F401  Enables oneDNN, which must precede TensorFlow's import.

# isort: split
import keras
import numpy as np
import tensorflow as tf
from gpu_step import initialize_weights, subsample_state
from training_step import NO_WARMUP, build_experiment

from bayesgan_tf.models import BayesianGAN, devices
from bayesgan_tf.outputs import open_output

STEPS = {
    "F-HMC, float32": ("float32", "cifar10_fhmc.gin", "probgan_size.gin"),
    "F-HMC, bfloat16": ("bfloat16", "cifar10_fhmc.gin", "probgan_size.gin"),
    "BayesGAN, bfloat16": ("bfloat16", "cifar10_bayesgan.gin", "probgan_size.gin"),
    "Classifier, bfloat16": ("bfloat16", "cifar10_fhmc.gin", "semi_supervised.gin", "small.gin"),
}


def read_initial_state(model: BayesianGAN) -> dict[str, np.ndarray]:
    """Random weights become NaN, to be drawn again on each host, which keeps the files small."""
    state = {name: variable.numpy() for name, variable in model.get_state_variables().items()}
    for name in state:
        if name.endswith(("position", "means", "past_average")):
            state[name] = np.where(np.isin(state[name], (0, 1)), state[name], np.float32("nan"))
    return state


def compile_statelessly(
    model: BayesianGAN, function: Callable[..., Any], inputs: Sequence[np.ndarray], repeats: int = 0
) -> tuple[Callable[[], Any], bytes]:
    """Compiles `(*state, *inputs)` to `function`'s result, or to the next state if that is None.

    With `repeats`, it is a loop over `function`, whose first argument is the iteration's index.
    Returns a call of it on the initial state, and its compressed StableHLO.
    """
    variables = list(model.get_state_variables().values())

    def apply_function(state: list[tf.Tensor], *inputs: tf.Tensor) -> Any:
        mapping = [*zip(variables, state, strict=True)]
        mapping += [(metric_variable, tf.zeros([])) for metric_variable in model.metrics_variables]
        with keras.StatelessScope(mapping) as scope:
            result = function(*inputs)
        return list(map(scope.get_current_value, variables)) if result is None else result

    @tf.function(jit_compile=True, autograph=False)
    def run_program(state: list[tf.Tensor], inputs: Sequence[tf.Tensor]) -> Any:
        if not repeats:
            return apply_function(state, *inputs)
        return tf.while_loop(
            lambda index, _: index < repeats,
            lambda index, state: (index + 1, apply_function(state, index, *inputs)),
            (0, state),
        )[1]

    state = initialize_weights(read_initial_state(model))
    arguments = tf.nest.map_structure(tf.constant, (state, inputs))
    program = run_program.experimental_get_compiler_ir(*arguments)(stage="stablehlo")
    return lambda: run_program(*arguments), lzma.compress(program.encode())


def export_step(path: Path, source: str, precision: str, *files: str) -> None:
    """Writes a program from the state and a batch to the next state, and one step's arrays."""
    experiment = build_experiment(files, precision, source, [NO_WARMUP])
    model, batch = experiment.model, next(experiment.create_batches().as_numpy_iterator())
    state = read_initial_state(model)
    run_step, program = compile_statelessly(
        model,
        lambda *rows: model.train_step(dict(zip(batch, rows, strict=True))),
        [*batch.values()],
    )
    expected = subsample_state(dict(zip(state, run_step(), strict=True)))
    arrays = {"state": state, "batch": batch, "expected": expected}
    with open_output(path) as array_file, open_output(path.with_suffix(".xz")) as program_file:
        program_file.write(program)
        np.savez_compressed(
            array_file,
            **{f"{kind}/{name}": part[name] for kind, part in arrays.items() for name in part},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--data", default="cifar10", help="labeled 32x32 RGB images")
    options = parser.parse_args()
    options.output_directory.mkdir(parents=True, exist_ok=True)
    devices.has_accelerator = lambda: True  # Makes the layers use their accelerator ops.
    for name, settings in STEPS.items():
        export_step(options.output_directory / f"{name}.npz", options.data, *settings)


if __name__ == "__main__":
    main()
