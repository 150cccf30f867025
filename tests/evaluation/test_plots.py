import numpy as np
import pytest

from bayesgan_tf.evaluation import plots


def test_grid_has_one_row_per_generator():
    images = np.arange(3, dtype=np.uint8).reshape(3, 1, 1, 1, 1) * np.ones((2, 8, 8, 1), np.uint8)
    grid = np.asarray(plots.create_image_grid(images))
    assert grid.shape == (3 * 50, 2 * 50, 3)
    assert grid[25::50, 25::50, 0].tolist() == [[0, 0], [1, 1], [2, 2]]


@pytest.mark.parametrize("side", [0, 1], ids=["real", "generated"])
def test_outlier_does_not_shrink_the_scatter_plot(side):
    def count_real_pixels():
        pixels = np.asarray(plots.create_scatter_plot(sets[0], [sets[1]]))
        return np.all(pixels == 204, axis=-1).sum()

    sets = np.random.default_rng(0).normal(size=(2, 500, 5)) * [3, 2, 1, 1, 1]
    expected = count_real_pixels()
    sets[side, 0] = 1e4
    assert count_real_pixels() == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("channel_count", [1, 3])
def test_grid_keeps_every_opaque_value(channel_count):
    values = np.arange(256, dtype=np.uint8).reshape(1, 256, 1, 1, 1)
    grid = np.asarray(plots.create_image_grid(values.repeat(channel_count, axis=-1)))
    assert grid[25, 25::50].tolist() == [[value] * 3 for value in range(256)]


@pytest.mark.parametrize("channel_count", [2, 4])
def test_grid_shows_white_shape_on_transparent_background(channel_count):
    images = np.full((1, 1, 2, 2, channel_count), 255, np.uint8)
    images[:, :, 0, :, -1] = 0
    grid = np.asarray(plots.create_image_grid(images))
    assert (grid[10, 10].tolist(), grid[40, 10].tolist()) == ([128] * 3, [255] * 3)
