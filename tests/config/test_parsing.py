import gin
import pytest

from bayesgan_tf import config, models

CLASSIFIER = ["cifar10_fhmc.gin", "semi_supervised.gin"]


def read_classifier_settings(files, *bindings):
    config.parse_config(files, bindings)
    experiment = gin.get_bindings("Experiment")
    likelihood = experiment["likelihood"]
    assert likelihood.augment.flip == likelihood.distort.flip
    return experiment.get("num_labels"), likelihood.distort


@pytest.mark.parametrize("name", ["cifar10", "svhn", "imagenet", "digits", "synthetic"])
def test_user_data_keeps_every_label_class_pixel_and_color(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cifar10").mkdir()  # A directory is never the named set.
    files = [f"{name}_fhmc.gin", "semi_supervised.gin"]
    num_labels, distort = read_classifier_settings(files, "load_data.source = 'cifar10'")
    assert num_labels is None
    assert distort == models.Augment(shift=0.04, noise=0.05)
    settings = config.get_data_settings()
    assert settings.keys() <= {"source", "image_size"}
    assert settings["source"] == str(tmp_path / "cifar10")


@pytest.mark.parametrize(
    ("name", "source", "flip"),
    [
        ("cifar10", "cifar10:3.0.2", True),
        ("svhn", "svhn_cropped", False),
        ("imagenet", "imagenet_resized/64x64", True),
    ],
)
def test_named_sets_get_the_benchmark_settings(name, source, flip):
    files = [f"{name}_fhmc.gin", "semi_supervised.gin"]
    num_labels, distort = read_classifier_settings(files, f"load_data.source = {source!r}")
    assert num_labels == 4000 and gin.get_bindings("Experiment")["balance_labels"]
    assert distort == models.Augment(flip, 0.15, 0.2, 0.4, 0.4, 0.05)


def test_user_bindings_and_files_override_the_benchmark_settings(tmp_path):
    (inner := tmp_path / "inner.gin").write_text("flip = False\n")
    (outer := tmp_path / "outer.gin").write_text(
        f"include 'cifar10_fhmc.gin'\ninclude 'semi_supervised.gin'\ninclude {str(inner)!r}\n"
    )
    num_labels, distort = read_classifier_settings([str(outer)], "Experiment.num_labels = None")
    assert (num_labels, distort.flip, distort.zoom) == (None, False, 0.2)


def test_photos_config_enables_the_benchmark_augmentation_on_any_data():
    files = [*CLASSIFIER, "photo_augmentation.gin"]
    num_labels, distort = read_classifier_settings(files, "load_data.source = 'x.npz'")
    assert num_labels is None and distort == read_classifier_settings(CLASSIFIER)[1]
