import collections

import gin
import pytest

from bayesgan_tf import config
from bayesgan_tf.experiments.studies import SCALES, STUDIES
from bayesgan_tf.models import Sampler


def test_paper_scale_covers_the_full_grid():
    runs = list(STUDIES["classification"](SCALES["paper"]))
    cells = collections.Counter((run.data, run.setting, run.method) for run in runs)
    assert len(cells) == 3 * 4 * 7 and set(cells.values()) == {10}
    assert all("wasserstein.gin" in run.files for run in STUDIES["generation"](SCALES["paper"]))


@pytest.mark.parametrize("scale", SCALES)
def test_every_run_has_a_unique_directory_and_a_valid_config(scale):
    runs = {run for study in STUDIES.values() for run in study(SCALES[scale])}
    assert len({run.name for run in runs}) == len(runs)
    for run in runs:
        if run.seed == 0 and (scale == "small" or run.setting in ("", "4000 labels")):
            config.parse_config([f"{run.data}_{run.method}.gin", *run.files], run.bindings)


@pytest.mark.parametrize("study", ["classification", "generation"])
@pytest.mark.parametrize("default", ["None", "@KroneckerPreconditioner"])
def test_ablation_variants_do_not_depend_on_the_default_preconditioner(study, default):
    samplers = {}
    for run in STUDIES["ablation"](SCALES["small"]):
        if (run.study, run.seed) == (study, 0) and run.variant:
            bindings = [f"Sampler.preconditioner = {default}", *run.bindings]
            bindings.append("load_data.source = 'digits'")  # The prior depends on the data's size.
            config.parse_config([f"{run.data}_{run.method}.gin", *run.files], bindings)
            samplers[run.label] = gin.get_configurable(Sampler)()
    assert samplers["F-HMC GAN, diagonal covariance"].preconditioner is None
    assert samplers["F-HMC GAN, pooled factors"].preconditioner.pool_chains
    assert samplers["F-HMC GAN, no cross-mode move"].cross_mode_prob == 0
    assert samplers["F-HMC GAN, temperature 0"].temperature == 0
    assert samplers["F-HMC GAN, last sample"].memory == 1
    probgan = samplers["ProbGAN, Kronecker covariance"]
    assert not probgan.preconditioner.pool_chains and probgan.cross_mode_prob == 0
