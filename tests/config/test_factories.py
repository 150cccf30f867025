import gin
import numpy as np
import pytest

from bayesgan_tf import config
from bayesgan_tf.experiments.studies import METHODS
from bayesgan_tf.mcmc import KroneckerPreconditioner
from bayesgan_tf.models import AdaptiveAugment


def read_settings(*files):
    config.parse_config(files, [])
    return config.read_bindings(gin.config_str())


DIGITS = ["digits_fhmc.gin"]


def test_file_with_bom_and_crlf_parses_identically(tmp_path):
    config.parse_config(DIGITS, [])
    expected = gin.config_str()
    text = (config.CONFIG_DIR / DIGITS[0]).read_text()
    (path := tmp_path / "my config.gin").write_text(text, "utf-8-sig", newline="\r\n")
    config.parse_config([str(path)], [])
    assert gin.config_str() == expected


@pytest.mark.parametrize("name", ["cifar10", "svhn", "imagenet"])
def test_methods_share_networks_augmentation_and_schedule(name):
    custom = read_settings(f"{name}_fhmc.gin", "semi_supervised.gin", "small.gin")
    expected_differences = {
        "supervised": {"Experiment.generator", "consistency"},
        "wdcgan": {"adversarial", "adversarial_weight"},
    }
    for method in METHODS:
        baseline = read_settings(f"{name}_{method}.gin", "semi_supervised.gin", "small.gin")
        changed = {key for key in custom if baseline[key] != custom[key] and "Ensemble." not in key}
        sampler_keys = {"Sampler.preconditioner", "laptop_step_size", "laptop_final_step_size"}
        expected = expected_differences.get(method, set())
        assert changed == (set() if method == "fhmc" else expected | sampler_keys)
        assert (baseline["Sampler.preconditioner"] is None) == (method != "fhmc")


@pytest.mark.parametrize(("row_count", "steps"), [(20, 1050), (8000, 20_000)])
def test_small_collection_gets_augmentation_and_a_shorter_schedule(tmp_path, row_count, steps):
    np.save(tmp_path / "x.npy", np.zeros((row_count, 2, 2, 1), np.uint8))
    source = f"load_data.source = {str(tmp_path / 'x.npy')!r}"
    config.parse_config(["cifar10_fhmc.gin", "small.gin"], [source])
    assert gin.get_bindings("Plan")["steps"] == steps
    assert gin.get_bindings("Sampler")["step_size"].until == steps
    assert isinstance(gin.get_bindings("BayesianGAN")["augment"], AdaptiveAugment)


@pytest.mark.parametrize(
    ("files", "penalty", "is_normalized"),
    [
        ([], 1e-4 * 8 * 8, False),
        (["semi_supervised.gin"], 0, True),
        (["paper.gin"], 0, True),
        (["wasserstein.gin", "paper.gin"], 10, False),
    ],
)
def test_image_discriminators_are_penalized_or_normalized(files, penalty, is_normalized):
    config.parse_config(["cifar10_fhmc.gin", *files], ["load_data.source = 'digits'"])
    assert gin.get_bindings("dcgan_discriminator")["batch_norm"] == is_normalized
    likelihood = gin.get_bindings("Experiment")["likelihood"]
    assert getattr(likelihood, "adversarial", likelihood).penalty == pytest.approx(penalty)


@pytest.mark.parametrize(
    ("source", "first"), [("@synthetic", 0.5), ("'synthetic'", 0.5), ("'table.npy'", 0.001)]
)
def test_only_synthetic_clusters_start_at_a_high_temperature(source, first):
    config.parse_config(["synthetic_fhmc.gin"], [f"load_data.source = {source}"])
    temperature = gin.get_bindings("Sampler")["temperature"]
    assert getattr(temperature, "start", temperature) == first


def test_dcgan_keeps_temperature_zero_under_paper_settings():
    config.parse_config(["synthetic_dcgan.gin", "paper.gin"], ["synthetic.dimension = 3"])
    for ensemble in config.create_experiment().model.get_ensembles().values():
        assert (ensemble.num_members, ensemble.sampler.temperature) == (1, 0)


def test_kronecker_preconditioner_follows_the_samplers_settings():
    bindings = ["Sampler.preconditioner = @KroneckerPreconditioner"]
    config.parse_config(["digits_fhmc.gin"], [*bindings, "Sampler.preconditioner_memory = 7"])
    preconditioner = gin.get_bindings("GeneratorEnsemble")["sampler"].preconditioner
    assert type(preconditioner) is KroneckerPreconditioner and preconditioner.memory == 7
    config.parse_config(["digits_fhmc.gin", "paper.gin"], bindings)
    assert gin.get_bindings("GeneratorEnsemble")["sampler"].preconditioner is None
