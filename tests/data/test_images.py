import numpy as np
import pytest
from PIL import Image

from bayesgan_tf import data
from bayesgan_tf.data import images

TALL_IMAGE = np.zeros((200, 48, 3), np.uint8)
TALL_IMAGE[170:] = 255


def assert_bottom_rows_are_kept(split):
    """The white area has its aspect ratio, so its size follows from the scale factor."""
    values = split.read_rows([0])[0, ..., 0]
    assert values[-1, values.shape[1] // 2] == 1
    expected_area = 30 * 48 * (len(values) / 200) ** 2
    assert (values + 1).sum() / 2 == pytest.approx(expected_area, rel=0.1)


@pytest.mark.parametrize(("image_size", "shape"), [(None, (64, 15, 3)), (32, (32, 32, 3))])
def test_default_resize_keeps_the_whole_image(tmp_path, image_size, shape):
    Image.fromarray(TALL_IMAGE).save(tmp_path / "0.png")
    np.save(tmp_path / "x.npy", TALL_IMAGE[None] * np.uint16(257))
    for source in tmp_path, tmp_path / "x.npy":
        loaded = data.load_data(str(source), image_size)
        assert loaded.shape == shape
        assert_bottom_rows_are_kept(loaded.train)


def test_mixed_sizes_and_model_inputs_keep_the_whole_image(tmp_path):
    Image.fromarray(TALL_IMAGE).save(tmp_path / "0.png")
    Image.new("RGB", (300, 100)).save(tmp_path / "1.png")
    loaded = data.load_data(str(tmp_path))
    assert loaded.shape == (64, 64, 3)
    assert_bottom_rows_are_kept(loaded.train)
    assert_bottom_rows_are_kept(data.wrap_inputs(TALL_IMAGE[None], loaded.codec))
    assert_bottom_rows_are_kept(data.load_inputs(str(tmp_path), data.ImageCodec((32, 32, 1)))[1][0])


def test_crop_is_recorded_in_the_codec(tmp_path):
    Image.fromarray(TALL_IMAGE).save(tmp_path / "0.png")
    loaded = data.load_data(str(tmp_path), resize="crop")
    codec = data.codec_from_config(loaded.codec.get_config())
    for split in loaded.train, data.wrap_inputs(TALL_IMAGE[None], codec):
        assert split.shape == (48, 48, 3) and (split.read_rows([0]) == -1).all()


def test_extreme_aspect_ratio_keeps_one_row_and_pads_with_its_median():
    pixels = np.repeat(np.uint8([9, 9, 9, 9, 200]), 100).reshape(1, 500, 1)
    top, middle, bottom = images.convert_image(pixels, data.ImageCodec((3, 3, 1)), False)[..., 0]
    assert middle[2] > 100 and top.tolist() == bottom.tolist() == [np.median(middle)] * 3


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_compositing_and_grayscale_match_pillow(mode):
    value, alpha = np.indices((256, 256), np.uint8)
    pixels = np.dstack(
        [value, np.random.default_rng(0).integers(0, 256, (256, 256, 2), np.uint8), alpha]
    )
    white = Image.new("RGBA", (256, 256), "white")
    expected = Image.alpha_composite(white, Image.fromarray(pixels)).convert(mode)
    actual = images.convert_image(pixels, data.ImageCodec((256, 256, len(mode))), has_alpha=True)
    np.testing.assert_array_equal(actual, np.atleast_3d(expected))


def test_map_in_threads_keeps_the_order():
    assert list(images.map_in_threads(str, range(1000))) == list(map(str, range(1000)))
