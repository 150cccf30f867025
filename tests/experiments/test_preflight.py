import pytest
import tensorflow_datasets as tfds
from helpers.runs import TINY_DCGAN
from helpers.tfds import create_uniform_images, store_tfds

from bayesgan_tf.experiments import sweep, timing
from bayesgan_tf.experiments.requirements import check_source
from bayesgan_tf.persistence.run_directory import RunDirectory

pytestmark = pytest.mark.usefixtures("preflight_in_process")


@pytest.fixture
def estimate_sweep(tmp_path, monkeypatch, capsys):
    def run_estimate(*flags, status=0):
        assert sweep.main([*flags, f"--folder={tmp_path}", "--estimate_only"]) == status
        return "".join(capsys.readouterr())

    monkeypatch.setattr(sweep, "run_jobs", lambda *_: pytest.fail("The sweep started its jobs."))
    return run_estimate


def test_estimate_counts_remaining_steps_images_and_workers(estimate_sweep, monkeypatch, tmp_path):
    def time_training(gin_files, _):
        timed_files.append(gin_files[0])
        return timing.TrainingTime(startup_seconds=60, seconds_per_step=6)

    timed_files = []
    monkeypatch.setattr(timing, "time_training", time_training)
    monkeypatch.setattr(timing, "time_inception", lambda _: 0.6)
    flags = ["generation", "--methods", "dcgan10", "fhmc", "--steps=100", "--seeds=1"]
    flags += ["--gin_param=Scoring.num_samples = 1000", "--inception=torchvision"]
    flags += ["--gin_param=Scoring.num_samples_on_the_way = 100"]
    # In minutes, each run takes 1 + 10 to train and 10 + 5 to score. The real images take 11.
    assert "total, 2 runs: 63 minutes" in estimate_sweep(*flags)
    assert timed_files == ["cifar10_fhmc.gin"]
    assert "total, 2 runs: 37 minutes" in estimate_sweep(*flags, "--jobs=2")
    (workdir := tmp_path / "generation/cifar10_fhmc_seed_0").mkdir(parents=True)
    RunDirectory(workdir).append_metrics({"step": 40})
    assert "total, 2 runs: 57 minutes" in estimate_sweep(*flags)
    assert "total, 2 runs: 8.7 hours" in estimate_sweep(*flags, "--gin_param=steps = 300")


def test_missing_benchmark_is_timed_without_a_download(estimate_sweep, monkeypatch, tmp_path):
    monkeypatch.setattr(tfds, "builder", lambda *_: pytest.fail("The data set was loaded."))
    flags = ["tuning", "--methods=supervised", "--inception=none"]
    bindings = [*TINY_DCGAN, "dcgan_discriminator.pooling = False"]
    text = estimate_sweep(*flags, *(f"--gin_param={binding}" for binding in bindings))
    assert "cifar10, 3 runs: MISSING. Its first run downloads it (170 MB)" in text
    assert "total, 3 runs: " in text and "not timed" not in text
    assert not list(tmp_path.iterdir())

    text = estimate_sweep(*flags, "--gin_param=load_data.source = 'no_such_photos'")
    assert "no_such_photos, 3 runs: MISSING. It is not a file" in text
    assert "total, 3 runs: not timed" in text


def test_invalid_binding_stops_the_sweep(estimate_sweep):
    text = estimate_sweep("synthetic", "--inception=none", "--gin_param=Sampler.x = 1", status=1)
    assert "Error: " in text and "'x'" in text


def test_source_status(tmp_path):
    features = tfds.features.FeaturesDict(
        {"image": tfds.features.Image(), "label": tfds.features.ClassLabel(num_classes=2)}
    )
    store_tfds("prepared_set", "1.0.0", features, {"train": create_uniform_images(range(2))})
    for source in "prepared_set", str(tmp_path), "digits", "@synthetic":
        assert check_source(source).is_present
    for source in "imagenet_resized/64x64", "svhn_cropped", str(tmp_path / "x.npz"), "a b":
        assert not check_source(source).is_present
    assert "ILSVRC2012_img_train.tar" in check_source("imagenet2012").description
