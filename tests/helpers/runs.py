"""Training runs and commands inside the test process."""

from pathlib import Path

import numpy as np
from absl.testing import flagsaver

from bayesgan_tf import cli, config

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format_1"
TINY_DCGAN = [
    "dcgan_generator.widths = [4, 4]",
    "dcgan_discriminator.widths = [4, 4]",
    "GeneratorEnsemble.num_members = 3",
    "DiscriminatorEnsemble.num_members = 2",
    "Experiment.batch_size = 8",
    "BayesianGAN.num_generated = 6",
]


def train_run(path, files, bindings=(), scoring=None, strategy=None, **limits):
    config.parse_config(files, bindings)
    return config.create_run(scoring, strategy).train(path, **limits)


def run_command(*flags):
    """Runs the command in this process, and returns its exit status."""
    with flagsaver.flagsaver():
        return cli.run_main(cli.FLAGS(["main.py", *flags]))


def read_newest_checkpoint(path):
    with np.load(max((path / "checkpoints").glob("step_*.npz"))) as archive:
        return dict(archive)


def read_all_files(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def assert_positions_match(model, expected):
    """Compares medians: on another processor, rounding flips a few near-zero gradients' signs."""
    positions = {n: v for n, v in model.get_state_variables().items() if n.endswith("position")}
    assert len(positions) >= 2
    for name, variable in positions.items():
        assert np.median(np.abs(variable.numpy() - expected[name])) < 2e-5, name
