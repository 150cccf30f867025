"""Lists the image files below a directory, except those that this package wrote."""

import json
import os
from pathlib import Path
from typing import Any

from bayesgan_tf.outputs import MANIFEST_NAME

# Pillow cannot decode HEIC. It is listed so that such photos raise an error instead of vanishing.
IMAGE_SUFFIXES = (
    *(".apng", ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpe", ".jpeg", ".jpg"),
    *(".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
)
_IGNORED_DIRECTORY_PREFIXES = (".", "__MACOSX", "@eaDir")


def has_image_suffix(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES


def list_images(root: Path) -> list[Path]:
    """Returns the images' paths relative to `root`, in sorted depth-first order.

    Below `root`, it skips run directories and the files in a directory's output manifest.
    """
    paths: list[Path] = []
    for directory, subdirectories, names in root.walk(on_error=_raise_error, follow_symlinks=True):
        subdirectories[:] = sorted(name for name in subdirectories if _is_data(directory / name))
        has_outputs = directory != root and MANIFEST_NAME in names
        outputs = _read_json_object(directory / MANIFEST_NAME) if has_outputs else {}
        if outputs is None:
            raise ValueError(f"{directory / MANIFEST_NAME} is not a JSON object. Delete it.")
        relative_directory = directory.relative_to(root)
        paths += [
            relative_directory / name
            for name in sorted(names)
            if has_image_suffix(name) and not name.startswith(".") and name not in outputs
        ]
    if not paths:
        raise ValueError(f"Found no images in {root}. Known suffixes: {' '.join(IMAGE_SUFFIXES)}")
    return paths


def _is_data(directory: Path) -> bool:
    if directory.name.startswith(_IGNORED_DIRECTORY_PREFIXES):
        return False
    is_link_to_ancestor = directory.parent.resolve().is_relative_to(directory.resolve())
    return not (is_link_to_ancestor or _is_run_directory(directory))


def _is_run_directory(directory: Path) -> bool:
    if (directory / "data.json").is_file() and (directory / "model.json").is_file():
        return True
    return "format_version" in (_read_json_object(directory / "run.json") or {})


def _read_json_object(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def _raise_error(error: OSError) -> None:
    raise error
