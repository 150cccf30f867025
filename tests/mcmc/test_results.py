import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from bayesgan_tf import mcmc

LAYOUT = mcmc.StateLayout([tf.TensorSpec([3, 2, 4]), tf.TensorSpec([3, 4])], [3])


def test_results_from_a_layout_equal_the_bootstrap_results_of_the_flat_state():
    position = tf.reshape(tf.range(36.0), [3, 12])
    preconditioner, step_size = mcmc.DiagonalPreconditioner(), mcmc.Anneal(0.1, 0.01, until=5)
    actual = mcmc.create_sgfhmc_results(position, LAYOUT, preconditioner, step_size, 1.0, 0)
    estimate = mcmc.Estimate(tf.zeros(3), grads=position)
    kernel = mcmc.SGFHMCKernel(lambda _: estimate, step_size, max_full_size=0, precondition=True)
    expected = kernel.bootstrap_results(position)
    tf.nest.map_structure(
        lambda *pair: np.testing.assert_equal(*map(np.array, pair)), actual, expected
    )
    tf.nest.assert_same_structure(kernel.one_step(position, actual, seed=[0, 0])[1], expected)


def test_position_that_does_not_match_the_layout_raises():
    with pytest.raises(ValueError, match=r"position has shape \(3, 5\), but layout has \(3, 12\)"):
        mcmc.create_sgfhmc_results(tf.zeros([3, 5]), LAYOUT, None, 0.1, 1.0, 0)


def test_importing_results_does_not_import_tfp():
    code = (
        "import sys\n"
        "from bayesgan_tf.mcmc import Estimate, Mixture, StateLayout, create_sgfhmc_results\n"
        "assert 'tensorflow_probability' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)
