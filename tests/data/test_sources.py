import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bayesgan_tf import data
from bayesgan_tf.data.storage import compute_digest, get_cache_directory

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1"


def read_pixels(split):
    return split.codec.decode_rows(split.read_evenly_spaced(len(split)))


def test_validation_split_and_class_subset_partition_the_training_split():
    full = data.load_data("digits")
    subset = data.load_data("digits", classes=["3", "7"], validation_size=50)
    assert (subset.classes, subset.test_name, len(subset.test)) == (("3", "7"), "validation", 50)

    def collect_examples(split, labels):
        return {(x.tobytes(), y) for x, y in zip(read_pixels(split), labels, strict=True)}

    train, held_out = (collect_examples(s, 3 + 4 * s.labels) for s in (subset.train, subset.test))
    assert not train & held_out
    assert train | held_out == {
        e for e in collect_examples(full.train, full.train.labels) if e[1] in (3, 7)
    }


def test_image_size_limit(tmp_path):
    Image.new("RGB", (600, 600)).save(tmp_path / "a.png")
    assert data.load_data(str(tmp_path), image_size=512).shape == (512, 512, 3)
    with pytest.raises(ValueError, match="from 1 to 512"):
        data.load_data(str(tmp_path), image_size=513)


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("digits", {"resize": "stretch"}, "resize must be 'pad' or 'crop'"),
        ("digits", {"image_size": 8.5}, "image_size must be"),
        ("digits", {"image_size": (8, 8, 5)}, "image_size must be"),
        ("synthetic", {"image_size": 8}, "holds vectors"),
    ],
)
def test_invalid_settings_are_rejected(source, settings, message):
    with pytest.raises(ValueError, match=message):
        data.load_data(source, **settings)


@pytest.mark.parametrize("source", ["digits", data.digits])
def test_image_size_applies_to_built_in_sets(source):
    loaded = data.load_data(source, image_size=16)
    assert loaded.shape == loaded.test.read_rows([0]).shape[1:] == (16, 16, 1)


@pytest.mark.parametrize(
    ("run_name", "source"),
    [
        ("pooling_classifier", FORMAT_1 / "photos"),
        ("vectors", FORMAT_1 / "vectors.npy"),
        ("wasserstein", "digits"),
    ],
)
def test_format_1_network_inputs_are_reproduced(run_name, source):
    description = json.loads((FORMAT_1 / run_name / "data.json").read_text())
    config = {key: description[key] for key in ("shape", "centre", "scale")}
    if run_name == "vectors":
        image_size, config = None, config | {"type": "vector"}
    else:
        image_size, config = description["shape"], config | {"type": "image", "resize": "crop"}
    for loaded in (
        data.load_data(str(source), image_size, resize="crop"),
        data.load_with_codec(str(source), data.codec_from_config(config)),
    ):
        arrays = loaded.train.read_evenly_spaced(256), loaded.train.labels.astype("<i8")
        assert compute_digest(arrays) == description["fingerprint"]


def test_load_inputs_identifies_rows_and_applies_the_codec(tmp_path):
    np.savez(tmp_path / "data.npz", x=[[1.0], [3.0]], x_test=[[5.0]])
    columns, splits = data.load_inputs(str(tmp_path / "data.npz"), data.VectorCodec((1,), 1, 2))
    assert columns == {"split": ["train", "train", "test"], "row": [0, 1, 0]}
    assert [split.read_evenly_spaced(9).tolist() for split in splits] == [[[0], [1]], [[2]]]


def test_load_with_codec_keeps_labels_and_selects_classes():
    loaded = data.load_with_codec("digits", data.ImageCodec((4, 4, 3)), classes=["3", "7"])
    assert loaded.classes == ("3", "7") and set(loaded.test.labels) == {0, 1}
    assert loaded.test.read_rows([0]).shape == (1, 4, 4, 3)


def test_wrap_inputs_does_not_use_the_cache():
    split = data.wrap_inputs(np.zeros((2, 9, 9), np.uint8), data.ImageCodec((4, 4, 3)))
    assert split.read_rows([1]).shape == (1, 4, 4, 3)
    assert not list(get_cache_directory().iterdir())


def test_inputs_of_another_shape_are_rejected():
    vector_codec, image_codec = data.VectorCodec((3,)), data.ImageCodec((8, 8, 1))
    for shape, codec in ((2, 4), vector_codec), ((2, 8, 8), vector_codec), ((8, 8), image_codec):
        with pytest.raises(ValueError, match="The model takes examples of shape"):
            data.wrap_inputs(np.zeros(shape), codec)
    with pytest.raises(ValueError, match="holds images, but the model takes vectors"):
        data.load_inputs(str(FORMAT_1 / "photos"), vector_codec)


def test_load_comparable_matches_image_sizes_and_vector_units(tmp_path):
    photos, vectors = str(FORMAT_1 / "photos"), str(FORMAT_1 / "vectors.npy")
    np.save(samples := str(tmp_path / "samples.npy"), np.zeros((2, 150, 140), np.uint8))
    real, generated = data.load_comparable(photos, samples, classes=["a"])
    assert (real.shape, real.classes, generated.shape) == ((150, 140, 3), ("a",), (150, 140, 1))
    for sources in (vectors, samples), (photos, vectors):
        with pytest.raises(ValueError, match="Cannot compare"):
            data.load_comparable(*sources)
    np.save(samples, np.load(vectors)[:5])
    real, generated = data.load_comparable(vectors, samples)
    np.testing.assert_array_equal(generated.read_rows([4]), real.train.read_rows([4]))
