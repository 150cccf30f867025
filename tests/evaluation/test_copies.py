import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

from bayesgan_tf.evaluation import copies


def create_images(count, seed, size=(32, 32)):
    """Returns uint8 noise with the 1 / frequency spectrum of photographs."""
    noise = np.fft.fft2(np.random.default_rng(seed).normal(size=(count, 3, *size)))
    frequencies = np.hypot(np.fft.fftfreq(size[0])[:, None], np.fft.fftfreq(size[1]))
    images = np.fft.ifft2(noise / (frequencies + 0.02)).real.transpose(0, 2, 3, 1)
    return np.uint8(np.clip(128 + 40 * images / images.std(), 0, 255))


def blur_images(images, sigma):
    return ndimage.gaussian_filter(images.astype(float), (0, sigma, sigma, 0))


def shift_images(images, rows, columns):
    return ndimage.shift(images.astype(float), (0, rows, columns, 0), order=1, mode="reflect")


TRAIN, HELD_OUT, NEW = create_images(600, 0), create_images(100, 1), create_images(100, 2)
TRANSFORMS = {
    "identity": lambda images: images,
    "mirror": lambda images: images[:, :, ::-1],
    "shift": lambda images: shift_images(images, 3, -1.5),
    "mirror_and_shift": lambda images: shift_images(images[:, :, ::-1], -2, 4),
    "noise": lambda images: np.random.default_rng(0).normal(images, 15),
    "blur": lambda images: blur_images(images, 1.5),
    "pixel_range": lambda images: images / 127.5 - 1,
    "upscale": lambda images: images.repeat(2, axis=1).repeat(2, axis=2),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transformed_training_images_are_copies(name):
    samples = TRANSFORMS[name](TRAIN[500:])
    report = copies.detect_copies(TRAIN, samples, HELD_OUT)
    assert report.is_copying and report.held_out_copy_fraction == 0
    assert report.copy_fraction > 0.95 and report.nearer_probability > 0.95
    indices = copies.ImageIndex([TRAIN]).find_matches(samples).indices
    assert np.mean(indices == np.arange(500, 600)) > 0.95


@pytest.mark.parametrize("sigma", [0, 1, 2, 4])
def test_blurred_new_images_are_not_copies(sigma):
    report = copies.detect_copies(TRAIN, blur_images(NEW, sigma), HELD_OUT)
    assert report.copy_fraction == 0 and not report.is_copying
    assert report.nearer_probability == pytest.approx(0.5, abs=0.15)


def test_copy_fraction_counts_a_partial_copy():
    report = copies.detect_copies(TRAIN, np.concatenate([TRAIN[:20], NEW[20:]]), HELD_OUT)
    assert report.copy_fraction == 0.2 and report.is_copying


@pytest.mark.parametrize("held_out", [None, HELD_OUT[:5]], ids=["none", "too_few"])
def test_leave_one_out_baseline_counts_the_duplicates(held_out):
    train = np.concatenate([TRAIN[:90], TRAIN[:10]])
    report = copies.detect_copies(train, train[:50], held_out)
    assert (report.copy_fraction, report.held_out_copy_fraction) == (1, 0.2) and report.is_copying


def test_duplicates_as_frequent_as_in_held_out_images_are_not_copying():
    samples, held_out = (np.concatenate([TRAIN[:10], images[10:]]) for images in (NEW, HELD_OUT))
    report = copies.detect_copies(TRAIN, samples, held_out)
    assert report.copy_fraction == report.held_out_copy_fraction == 0.1 and not report.is_copying


@pytest.mark.parametrize("size", [(32, 32), (1, 1), (3, 50)])
@pytest.mark.parametrize("level", [0, 200])
def test_constant_samples_are_not_copies(size, level):
    constant = np.full((40, *size, 3), level, np.uint8)
    train = np.concatenate([np.random.default_rng(0).uniform(0, 255, (9, *size, 3)), constant[:1]])
    report = copies.detect_copies(train, constant)
    assert report.copy_fraction == 0 and np.isfinite(report).all()


def test_invalid_images_are_rejected():
    with pytest.raises(ValueError, match="at least 3 images, but has 2"):
        copies.detect_copies(TRAIN[:2], NEW)
    with pytest.raises(ValueError, match=r"not \(100, 32, 32\)"):
        copies.detect_copies(NEW[..., 0], NEW)


def test_module_runs_without_tensorflow_or_the_package():
    code = (
        "import runpy, sys; runpy.run_path(sys.argv[1]); "
        "assert not {'tensorflow', 'bayesgan_tf'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, copies.__file__], check=True)
