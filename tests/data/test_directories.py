import json
import os

import numpy as np
import pytest
from PIL import Image

from bayesgan_tf import data
from bayesgan_tf.data.storage import get_cache_directory

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 10, 10, 3), np.uint8)


def read_pixels(split):
    return split.codec.decode_rows(split.read_evenly_spaced(len(split)))


def save_image(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.fromarray(IMAGES[0])).save(path, **options)


def test_class_directories_splits_and_ignored_files(tmp_path):
    names = ["train/b/1.png", "train/b/deep/2.JPG", "train/à b/3.webp", "train/4.bmp"]
    for name in [*names, "unlabelled/5.png", "Test/b/6.png", "train/.trash/7.png"]:
        save_image(tmp_path / name)
    for name in ["train/b/.DS_Store", "train/b/._1.png", "train/Thumbs.db"]:
        (tmp_path / name).write_text("not an image")
    (tmp_path / "train/b/loop").symlink_to(tmp_path / "train")
    loaded = data.load_data(str(tmp_path))
    assert loaded.classes == ("b", "à b") and loaded.shape == (10, 10, 3)
    assert loaded.train.labels.tolist() == [-1, 0, 0, 1, -1]
    assert loaded.test.labels.tolist() == [0]


def test_split_aliases_and_unicode_normalization(tmp_path):
    for name in "training/caf\u00e9/1.png", "val/cafe\u0301/2.png", "testing/3.png", "4.png":
        save_image(tmp_path / name)
    (tmp_path / "notes").mkdir()
    loaded = data.load_data(str(tmp_path))
    assert (loaded.classes, loaded.test_name) == (("caf\u00e9",), "val")
    assert (loaded.train.labels.tolist(), loaded.test.labels.tolist()) == ([-1, 0], [0])
    save_image(tmp_path / "extra/5.png")
    with pytest.raises(ValueError, match="'extra' holds images beside train/"):
        data.load_data(str(tmp_path))


def test_train_is_a_valid_class_name(tmp_path):
    for name in "bus", "train":
        save_image(tmp_path / name / "1.png")
    assert data.load_data(str(tmp_path)).classes == ("bus", "train")


def test_image_mode_does_not_change_pixels(tmp_path):
    gray = Image.fromarray(IMAGES[0, :, :6, 0])
    exif = Image.Exif()
    exif[274] = 6
    save_image(tmp_path / "rotated.png", gray.transpose(Image.Transpose.ROTATE_90), exif=exif)
    save_image(tmp_path / "16_bit.png", Image.fromarray(np.asarray(gray).astype(np.uint16) * 257))
    for mode in "L", "LA", "P", "RGB", "RGBA", "CMYK":
        save_image(tmp_path / f"{mode}.tiff", gray.convert(mode))
    images = read_pixels(data.load_data(str(tmp_path)).train)
    np.testing.assert_array_equal(images, [np.asarray(gray.convert("RGB"))] * 8)


def test_mixed_sizes_are_cropped_and_scaled(tmp_path):
    for index, size in enumerate([(300, 200), (90, 400), (100, 100)]):
        save_image(tmp_path / f"{index}.jpg", Image.new("L", size, 200))
    assert data.load_data(str(tmp_path)).shape == (64, 64, 1)
    assert data.load_data(str(tmp_path), resize="crop").shape == (64, 64, 1)
    np.testing.assert_array_equal(
        read_pixels(data.load_data(str(tmp_path), 8, resize="crop").train), 200
    )


def test_modified_image_invalidates_the_cache(tmp_path):
    for image in IMAGES[:2]:
        save_image(tmp_path / "1.png", Image.fromarray(image))
        np.testing.assert_array_equal(read_pixels(data.load_data(str(tmp_path)).train)[0], image)


def test_empty_directory_and_corrupt_image_are_rejected(tmp_path):
    with pytest.raises(ValueError, match="no images"):
        data.load_data(str(tmp_path))
    save_image(corrupt := tmp_path / "truncated.png")
    corrupt.write_bytes(corrupt.read_bytes()[:100])
    with pytest.raises(ValueError, match=r"truncated\.png"):
        data.load_data(str(tmp_path))
    save_image(corrupt, Image.new("F", (4, 4), 0.5), format="TIFF")
    with pytest.raises(ValueError, match="floats of unknown range"):
        data.load_data(str(tmp_path))


@pytest.mark.parametrize(
    ("train_name", "test_name"),
    [
        ("Training Data", "Testing Data"),
        ("TrainSet", "test"),
        ("train_images", "validation-images"),
        ("seg_train", "seg_test"),
        ("train2017", "val2017"),
    ],
)
def test_split_name_spellings(tmp_path, train_name, test_name):
    for name in f"{train_name}/a", f"{train_name}/b", f"{test_name}/b", "Unlabeled Data":
        save_image(tmp_path / name / "1.png")
    loaded = data.load_data(str(tmp_path))
    assert loaded.classes == ("a", "b")
    assert (sorted(loaded.train.labels), loaded.test.labels.tolist()) == ([-1, 0, 1], [1])


@pytest.mark.parametrize("names", [("bullet_train", "cat", "test_tube"), ("train", "valley")])
def test_class_names_may_contain_split_keywords(tmp_path, names):
    for name in names:
        save_image(tmp_path / name / "1.png")
    assert data.load_data(str(tmp_path)).classes == names


@pytest.mark.parametrize(
    ("names", "message"),
    [(("train", "test1"), "ambiguous"), (("train", "test", "train_masks"), "'train_masks' holds")],
)
def test_ambiguous_split_names_are_rejected(tmp_path, names, message):
    for name in names:
        save_image(tmp_path / name / "1.png")
    with pytest.raises(ValueError, match=message):
        data.load_data(str(tmp_path))


def test_outputs_are_skipped_unless_they_are_the_source(tmp_path):
    for name in "a/1", "a/sample", "b/1", "runs/old/samples/1", "runs/new/samples/1":
        save_image(tmp_path / f"{name}.png")
    for name, content in {
        "a/.bayesgan_tf_outputs.json": {"sample.png": "0" * 64},
        "b/data.json": {},
        "b/run.json": {"distance": 5},
        "runs/old/data.json": {},
        "runs/old/model.json": {},
        "runs/new/run.json": {"format_version": 2},
    }.items():
        (tmp_path / name).write_text(json.dumps(content))
    loaded = data.load_data(str(tmp_path))
    assert (loaded.classes, len(loaded.train)) == (("a", "b"), 2)
    for source, expected in ("a", ["1.png", "sample.png"]), ("runs/new", ["samples/1.png"]):
        assert data.load_inputs(str(tmp_path / source), loaded.codec)[0] == {"file": expected}


def test_edit_that_keeps_size_and_mtime_invalidates_the_cache(tmp_path):
    for image in IMAGES[:2]:
        save_image(tmp_path / "1.bmp", Image.fromarray(image))
        os.utime(tmp_path / "1.bmp", (1, 1))
        np.testing.assert_array_equal(read_pixels(data.load_data(str(tmp_path)).train)[0], image)


def test_added_images_do_not_add_cache_entries(tmp_path):
    entry_counts = set()
    for index in range(3):
        save_image(tmp_path / f"{index}.png", Image.fromarray(IMAGES[index, index:]))
        assert len(data.load_data(str(tmp_path)).train) == index + 1
        entry_counts.add(len(list(get_cache_directory().iterdir())))
    assert len(entry_counts) == 1
