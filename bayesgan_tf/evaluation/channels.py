"""Converts images to RGB, to display or to score them."""

import numpy as np


def convert_to_rgb(images: np.ndarray) -> np.ndarray:
    """Converts images in [-1, 1], with 1 to 4 channels on the last axis, to 3 channels.

    The last of 2 or 4 channels is treated as alpha, and blended over mid-gray. White and black
    shapes on a transparent background both remain visible.
    """
    channel_count = images.shape[-1]
    if not 1 <= channel_count <= 4:
        raise ValueError(f"Images must have 1 to 4 channels, not {channel_count}.")
    if channel_count in (2, 4):
        images = images[..., :-1] * (images[..., -1:] + 1) / 2  # Mid-gray is 0.
    return np.broadcast_to(images, (*images.shape[:-1], 3))
