"""Every bit depth, sign and transparency of an image file is read exactly, or rejected."""

import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from bayesgan_tf import data


def write_png(path, pixels):
    path.with_suffix(".png").write_bytes(tf.io.encode_png(pixels).numpy())


def write_netpbm(path, pixels):
    height, width, channel_count = pixels.shape
    header = f"P{5 if channel_count == 1 else 6} {width} {height} 65535\n".encode()
    path.with_suffix(".pnm").write_bytes(header + pixels.astype(">u2").tobytes())


def write_tiff(path, pixels, order="<", compression=1, extra_tags=()):
    """Writes the integer formats that Pillow cannot. Each tag has one value, of type SHORT."""
    height, width, channel_count = pixels.shape
    strip = pixels.astype(pixels.dtype.newbyteorder(order)).tobytes()
    strip = zlib.compress(strip) if compression == 8 else strip
    tags = {256: width, 257: height, 258: 8 * pixels.itemsize, 259: compression}
    tags |= {262: 1 if channel_count == 1 else 2, 273: 8, 277: channel_count, 279: len(strip)}
    tags |= {339: 2 if pixels.dtype.kind == "i" else 1, **dict(extra_tags)}
    entries = [struct.pack(f"{order}HHIHxx", tag, 3, 1, tags[tag]) for tag in sorted(tags)]
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(strip))
    directory = struct.pack(f"{order}H", len(entries)) + b"".join(entries) + bytes(4)
    path.with_suffix(".tif").write_bytes(header + strip + directory)


def write_big_endian_tiff(path, pixels):
    write_tiff(path, pixels, ">")


def write_compressed_tiff(path, pixels):
    write_tiff(path, pixels, ">", compression=8)


def read_values(directory):
    return data.load_data(str(directory)).train.read_evenly_spaced(100)


TIFF_WRITERS = write_tiff, write_big_endian_tiff, write_compressed_tiff
FORMATS = [
    *((write, "uint16", 1) for write in (write_png, write_netpbm, *TIFF_WRITERS)),
    *((write, "uint16", 3) for write in (write_png, *TIFF_WRITERS)),
    *(
        (write, dtype, 1)
        for write in TIFF_WRITERS
        for dtype in ("int8", "int16", "int32", "uint32")
    ),
]


@pytest.mark.parametrize(("write", "dtype", "channel_count"), FORMATS)
def test_every_bit_depth_spans_the_network_range(tmp_path, write, dtype, channel_count):
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    for bit_count in sorted({min(bits, 8 * dtype.itemsize) for bits in (4, 8, 10, 12, 16, 32)}):
        low = -(2 ** (bit_count - 1)) if dtype.kind == "i" else 0
        high = low + 2**bit_count - 1
        images = rng.integers(low, high, (3, 5, 6, channel_count), dtype, endpoint=True)
        images[0] //= 4  # The depth is decided for the set, so this image stays dark.
        images[1, 0, 0] = high
        for index, pixels in enumerate(images):
            write(tmp_path / str(index), pixels)
        loaded = data.load_data(str(tmp_path))
        expected = 2 * (images.astype(float) - low) / (high - low) - 1
        np.testing.assert_allclose(
            loaded.train.read_evenly_spaced(3), expected, atol=0.004 if bit_count < 8 else 1e-6
        )
        _, [inputs] = data.load_inputs(str(next(tmp_path.glob("0.*"))), loaded.codec)
        np.testing.assert_array_equal(inputs.read_rows([0]), loaded.train.read_rows([0]))


def test_test_split_contributes_to_the_bit_depth(tmp_path):
    for name, value in ("train", 500), ("test", 1023):
        (tmp_path / name).mkdir()
        write_png(tmp_path / name / "0", np.full((2, 2, 1), value, np.uint16))
    assert data.load_data(str(tmp_path)).codec.pixel_range == (0, 1023)


def test_deeper_file_than_the_training_data_is_rejected(tmp_path):
    write_png(tmp_path / "scan", np.full((2, 2, 1), 900, np.uint16))
    with pytest.raises(ValueError, match=r"scan\.png.* 900.* \[0, 255\]"):
        data.load_inputs(str(tmp_path), data.ImageCodec((2, 2, 1)))


@pytest.mark.parametrize("suffix", ["png", "tif", "pbm"])
def test_one_bit_images(tmp_path, suffix):
    Image.fromarray(np.eye(4, dtype=bool)).save(tmp_path / f"0.{suffix}")
    np.testing.assert_array_equal(read_values(tmp_path)[0, ..., 0], 2 * np.eye(4) - 1)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channel_count", [2, 4])
def test_transparency_is_kept_as_a_channel(tmp_path, dtype, channel_count):
    maximum = np.iinfo(dtype).max
    pixels = np.random.default_rng(0).integers(0, maximum, (5, 6, channel_count), dtype)
    write_png(tmp_path / "0", pixels)
    Image.new("L", (6, 5)).save(tmp_path / "opaque.png")
    transparent, opaque = read_values(tmp_path)
    np.testing.assert_allclose(transparent, pixels / maximum * 2 - 1, atol=1e-6)
    assert (opaque[..., :-1] == -1).all() and (opaque[..., -1] == 1).all()


def test_16_bit_color_key_is_transparent(tmp_path):
    Image.fromarray(np.uint16([[7, 1023]])).save(tmp_path / "0.png", transparency=7)
    assert read_values(tmp_path)[0, 0, :, 1].tolist() == [-1, 1]


def test_white_shape_on_transparent_background_is_never_blank(tmp_path):
    pixels = np.full((8, 8, 4), 255, np.uint8)
    pixels[:, 4:, 3] = 0
    write_png(tmp_path / "icon", pixels)
    alpha = data.load_data(str(tmp_path), 4).train.read_rows([0])[0, ..., 3]
    assert (alpha[:, 0] > 0.9).all() and (alpha[:, -1] < -0.9).all()
    with pytest.raises(ValueError, match=r"icon\.png is white on a transparent background"):
        data.load_inputs(str(tmp_path), data.ImageCodec((8, 8, 3)))


@pytest.mark.parametrize("suffix", ["tiff", "gif", "png", "webp"])
def test_multiple_frames_are_rejected(tmp_path, suffix):
    frames = [Image.new("RGB", (4, 4), color) for color in ("red", "blue")]
    frames[0].save(tmp_path / f"stack.{suffix}", save_all=True, append_images=frames[1:])
    with pytest.raises(ValueError, match=rf"stack\.{suffix}: It has several pages or frames"):
        data.load_data(str(tmp_path))


def test_camera_jpeg_with_a_preview_is_one_image(tmp_path):
    image = Image.new("RGB", (4, 4))
    image.save(tmp_path / "0.jpg", "MPO", save_all=True, append_images=[image])
    assert len(read_values(tmp_path)) == 1


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (write_netpbm, "16-bit color must be"),
        (lambda path, x: write_tiff(path, x, compression=8, extra_tags={284: 2}), "16-bit color"),
        (lambda path, x: write_tiff(path, x[..., :1], extra_tags={262: 0}), "white as 0"),
    ],
)
def test_formats_that_pillow_would_misread_are_rejected(tmp_path, write, message):
    write(tmp_path / "0", np.full((2, 2, 3), 1000, np.uint16))
    with pytest.raises(ValueError, match=message):
        data.load_data(str(tmp_path))


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg", "webp"])
def test_default_shape_is_upright(tmp_path, suffix):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (6, 4), "white").save(tmp_path / f"0.{suffix}", exif=exif)
    np.testing.assert_allclose(read_values(tmp_path), np.ones((1, 6, 4, 3)), atol=0.02)
