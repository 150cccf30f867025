"""Plots of each generator's samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from bayesgan_tf.evaluation.channels import convert_to_rgb
from bayesgan_tf.evaluation.projection import PrincipalPlane

_MIN_TILE_SIZE = 48
_OUTLIER_MARGIN = 0.1  # As a fraction of the inliers' range.


def create_image_grid(images: np.ndarray) -> Image.Image:
    """Tiles uint8 images `[rows, columns, height, width, channels]`, enlarging small ones."""
    scale = -(-_MIN_TILE_SIZE // min(images.shape[2:4]))
    rgb = np.rint((convert_to_rgb(images / 127.5 - 1) + 1) * 127.5).astype(np.uint8)
    tiles = rgb.repeat(scale, axis=2).repeat(scale, axis=3)
    tiles = np.pad(tiles, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=128)
    rows, columns, height, width, channels = tiles.shape
    pixels = tiles.swapaxes(1, 2).reshape(rows * height, columns * width, channels)
    return Image.fromarray(pixels)


def create_scatter_plot(real: np.ndarray, generated: Sequence[np.ndarray]) -> Image.Image:
    """Draws real vectors in gray, and each generator's in a separate color.

    Outliers are drawn as crosses, clipped to the plot's edge, so that they do not set its scale.
    """
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # Image runs never need it.
    from matplotlib.figure import Figure

    plane, sets = PrincipalPlane(real), [real, *generated]
    projections = [plane.project_points(vectors)[:, [0, -1]] for vectors in sets]
    masks = [plane.find_inliers(vectors) for vectors in sets]
    inliers = np.vstack(projections)[np.concatenate(masks)]
    margin = _OUTLIER_MARGIN * np.ptp(inliers, axis=0)
    low, high = inliers.min(axis=0) - margin, inliers.max(axis=0) + margin
    styles: list[dict[str, Any]] = [{"markersize": 7, "color": "0.8", "label": "real"}]
    styles += [{"markersize": 3, "label": str(index)} for index in range(len(generated))]

    canvas = FigureCanvasAgg(Figure(figsize=(6, 5), layout="constrained"))
    axes = canvas.figure.add_subplot(xlabel="first principal component", ylabel="second")
    for points, is_inlier, style in zip(projections, masks, styles, strict=True):
        (line,) = axes.plot(*points[is_inlier].T, ".", **style)
        axes.plot(*points[~is_inlier].clip(low, high).T, "x", color=line.get_color())
    canvas.figure.legend(loc="outside right upper", markerscale=2)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
