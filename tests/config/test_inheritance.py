import gin
import pytest
from helpers.runs import FORMAT_1

from bayesgan_tf import config
from bayesgan_tf.config.inheritance import inherit_settings
from bayesgan_tf.persistence.migrations import RunRecord
from bayesgan_tf.persistence.run_directory import RunDirectory

CLASSIFIER = ["cifar10_fhmc.gin", "semi_supervised.gin"]


def create_record(files, bindings=()):
    config.parse_config(files, bindings)
    description = {"codec": {"type": "image", "shape": [8, 6, 3]}, "num_labels": 0}
    return RunRecord(gin.config_str(), description)


def derive_bindings(record, files=(), source=None):
    base_config, pinned_config = inherit_settings(record, files, source is not None)
    bindings = [] if source is None else [f"load_data.source = {source!r}"]
    config.parse_config(files, bindings, pinned_config, base_config)
    return config.read_bindings(gin.config_str())


def test_new_data_resets_only_the_settings_of_the_old_data():
    record = create_record(CLASSIFIER, ["load_data.classes = 6", "step_size = 0.5"])
    same_data = derive_bindings(record)
    assert same_data["flip"] and same_data["load_data.classes"] == 6
    new_data = derive_bindings(record, source="photos")
    assert not new_data["flip"] and new_data["step_size"] == 0.5
    assert not new_data.keys() & {"load_data.classes", "Experiment.num_labels"}
    assert (new_data["load_data.image_size"], new_data["load_data.num_channels"]) == ([8, 6], 3)


@pytest.mark.parametrize(
    ("additions", "expected"),
    [
        ([], "@AdaptiveAugment"),
        (["conditional.gin"], "@AdaptiveAugment"),
        (["semi_supervised.gin"], None),
    ],
)
def test_reset_setting_gets_the_default_for_the_type_of_run(additions, expected):
    record = create_record(["cifar10_fhmc.gin", *additions, "small.gin"])
    assert derive_bindings(record)["BayesianGAN.augment"] is None
    assert derive_bindings(record, source="photos")["BayesianGAN.augment"] == expected


def test_format_1_generator_gets_the_defaults_for_small_data():
    record = RunDirectory(FORMAT_1 / "wasserstein").require_checkpoint()
    bindings = derive_bindings(record, source="photos")
    assert bindings["BayesianGAN.augment"] == "@AdaptiveAugment"
    assert (bindings["steps"], bindings["limit_steps.steps"]) == ("@limit_steps", 100000)


def test_augmentation_that_the_user_chose_is_inherited():
    record = create_record([*CLASSIFIER, "photo_augmentation.gin"], ["load_data.source = 'old'"])
    assert derive_bindings(record, source="new")["flip"]


def test_partial_file_is_added_to_the_inherited_settings():
    record = create_record(CLASSIFIER, ["load_data.source = 'old'", "step_size = 0.5"])
    bindings = derive_bindings(record, ["photo_augmentation.gin"], "new")
    assert bindings["flip"] and bindings["step_size"] == 0.5


def test_partial_file_overrides_a_binding_that_the_source_stores_under_a_scope():
    record = RunDirectory(FORMAT_1 / "pooling_classifier").require_checkpoint()
    assert "adversarial/NonSaturating.penalty" in derive_bindings(record)
    assert "adversarial/NonSaturating.penalty" not in derive_bindings(record, ["paper.gin"])


def test_whole_config_inherits_only_the_networks():
    record = RunDirectory(FORMAT_1 / "probgan_classifier").require_checkpoint()
    bindings = derive_bindings(record, [*CLASSIFIER, "small.gin"], "photos")
    assert bindings["Experiment.discriminator"] == "@dcgan_discriminator"
    assert bindings["dcgan_discriminator.widths"] == [8, 8]
    assert not bindings.keys() & {"BayesianGAN.past_prior", "dcgan_discriminator.precision"}


def test_argument_that_the_source_lacks_keeps_its_default(tmp_path):
    record = RunDirectory(FORMAT_1 / "probgan_classifier").require_checkpoint()
    assert "pooling_widths" not in record.config
    (file := tmp_path / "wide.gin").write_text("dcgan_discriminator.pooling_widths = [9]")
    pinned_config = inherit_settings(record, [str(file)], False).pinned_config
    assert config.read_bindings(pinned_config)["dcgan_discriminator.pooling_widths"] is None


@pytest.mark.parametrize(
    ("source_file", "file", "expected"),
    [
        ("digits_fhmc.gin", "digits_supervised.gin", None),
        ("digits_supervised.gin", "digits_fhmc.gin", "@mlp_generator"),
    ],
)
def test_files_decide_whether_there_are_generators(source_file, file, expected):
    assert derive_bindings(create_record([source_file]), [file])["Experiment.generator"] == expected
