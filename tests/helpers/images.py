"""The data of the trained runs in conftest.py."""

import numpy as np
from PIL import Image

GRAY_LEVELS = {"=cmd()": 40, "café noir": 128, "007": 215}
CENTERS = np.array([[1000.0, 0.0, 5.0], [1010.0, 0.002, 5.0]])


def create_gray_images(level, count, seed=0, size=(12, 12)):
    noise = np.random.default_rng(seed).integers(-20, 20, (count, *size, 3))
    return np.uint8(level + noise)


def save_images(directory, images):
    directory.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        Image.fromarray(image).save(directory / f"{index}.png")
