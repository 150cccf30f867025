"""Every method in the paper is a config of the same training loop."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from helpers.images import create_gray_images
from helpers.runs import TINY_DCGAN, train_run
from helpers.tfds import create_uniform_images, store_tfds

import bayesgan_tf
from bayesgan_tf import config
from bayesgan_tf.experiments.studies import METHODS
from bayesgan_tf.models import devices
from bayesgan_tf.models.inputs import read_batch

TINY = [b for b in TINY_DCGAN if "num_members" not in b] + ["load_data.source = 'digits'"]
TWO_EACH = ["GeneratorEnsemble.num_members = 2", "DiscriminatorEnsemble.num_members = 2"]


@pytest.mark.parametrize("method", METHODS)
def test_step_of_each_method_compiles_under_xla(method, monkeypatch):
    monkeypatch.setattr(devices, "has_accelerator", lambda: True)
    bindings = [
        *TINY,
        *TWO_EACH,
        "dcgan_generator.widths = [4]",
        "dcgan_discriminator.widths = [4]",
    ]
    config.parse_config([f"cifar10_{method}.gin", "semi_supervised.gin"], bindings)
    experiment = config.create_experiment()
    model, batch = experiment.model, next(iter(experiment.create_batches()))
    before = {name: variable.numpy() for name, variable in model.get_state_variables().items()}
    assert read_batch(batch).real.shape[0] == (16 if method == "dcgan10" else 8)
    tf.function(model.train_step, jit_compile=True, autograph=False)(batch)
    for name, variable in model.get_state_variables().items():
        assert np.isfinite(variable.numpy()).all()
        if name.endswith(("position", "past_average")):
            assert (variable.numpy() != before[name]).any()


@pytest.mark.parametrize(
    "files",
    [
        ["cifar10_probgan.gin", "wasserstein.gin"],
        ["cifar10_fhmc.gin", "semi_supervised.gin", "paper.gin"],
        ["cifar10_dcgan10.gin"],
        ["cifar10_fhmc.gin", "conditional.gin"],
    ],
    ids=" ".join,
)
def test_variant_trains_and_loads(files, tmp_path):
    train_run(tmp_path, files, [*TINY, *TWO_EACH], steps=3)
    posterior = bayesgan_tf.load(tmp_path)
    assert int(posterior.model.step) == 3 and posterior.generate(2).shape == (2, 8, 8, 1)
    if "paper.gin" in files:
        sampler = posterior.model.generators.sampler
        assert (sampler.step_size, sampler.temperature) == (0.01 / 1297, 1)


@pytest.mark.parametrize(
    ("name", "source", "extra"),
    [
        ("cifar10", "cifar10", ["probgan_size.gin"]),
        ("svhn", "svhn_cropped", ["semi_supervised.gin", "small.gin"]),
        ("imagenet", "imagenet2012", []),
    ],
)
def test_image_configs_train(tmp_path, name, source, extra):
    info = tfds.builder(source).info
    images = create_uniform_images(
        range(0, count := info.features["label"].num_classes, count // 10)
    )
    store_tfds(source, info.version, info.features, {"train": images, "test": images})
    results = train_run(tmp_path, [f"{name}_fhmc.gin", *extra], TINY_DCGAN, steps=2)
    assert results["step"] == 2 and ("test_error" in results) == (name == "svhn")
    assert (tmp_path / "samples/step_000000002.png").exists()


@pytest.mark.parametrize("size", [28, 48, 64])
def test_any_image_size_and_fewer_examples_than_a_batch_train(tmp_path, size):
    np.save(tmp_path / "x.npy", create_gray_images(99, 3, size=(size, size))[..., 0])
    bindings = [*TINY_DCGAN, f"load_data.source = {str(tmp_path / 'x.npy')!r}"]
    bindings += ["dcgan_generator.widths = [4, 4, 4, 4]"]
    train_run(tmp_path / "run", ["cifar10_fhmc.gin"], bindings, steps=2)
    assert bayesgan_tf.load(tmp_path / "run").generate(2).shape == (2, size, size, 1)
