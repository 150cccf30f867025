import numpy as np
import pytest
import tensorflow_datasets as tfds
from helpers.tfds import create_uniform_images, store_tfds

from bayesgan_tf import data


@pytest.mark.parametrize("image_size", [32, 64])
def test_imagenet_like_set_is_resized_and_filtered_by_class(image_size):
    splits = {
        "train": create_uniform_images(range(6), (70, 90))
        + create_uniform_images(range(6), (200, 80)),
        "validation": create_uniform_images([5, 4, 2], (64, 64)),
        "test": create_uniform_images([-1]),
    }
    features = {"image": tfds.features.Image(), "label": tfds.features.ClassLabel(num_classes=6)}
    store_tfds("photos", "1.0.0", tfds.features.FeaturesDict(features), splits)
    loaded = data.load_data("photos", image_size, classes=3, resize="crop")
    assert loaded.shape == (image_size, image_size, 3)
    assert (loaded.classes, loaded.test_name) == (("0", "2", "4"), "validation")
    for split, labels in (loaded.train, [0, 1, 2] * 2), (loaded.test, [2, 1]):
        assert split.labels.tolist() == labels
        np.testing.assert_array_equal(
            split.codec.decode_rows(split.read_evenly_spaced(9)).max((1, 2, 3)), 10 * split.labels
        )


def test_unknown_name_is_rejected():
    with pytest.raises(ValueError, match="'cifar11' is not a file, a directory or a TFDS data set"):
        data.load_data("cifar11")


def test_depth_alpha_and_aspect_ratio_are_kept():
    image = np.full((200, 48, 4), 65535, np.uint16)
    image[..., :3], image[170:, :, :3], image[:20, :, 3] = 0, 1023, 0
    features = {
        "image": tfds.features.Image(shape=(None, None, 4), dtype=np.uint16),
        "label": tfds.features.ClassLabel(num_classes=1),
    }
    store_tfds("scans", "1.0.0", tfds.features.FeaturesDict(features), {"train": [(image, 0)]})
    loaded = data.load_data("scans")
    assert loaded.shape == (64, 15, 4) and loaded.codec.pixel_range == (0, 1023)
    [values] = loaded.train.read_evenly_spaced(1)
    np.testing.assert_allclose(values[[0, -1], 0], [[-1] * 4, [1] * 4], atol=1e-6)
