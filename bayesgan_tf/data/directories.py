"""Directories of images, with optional subdirectories for classes and for splits."""

import functools
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

import numpy as np

from bayesgan_tf.data.codecs import Codec
from bayesgan_tf.data.datasets import Dataset, Split
from bayesgan_tf.data.formats import Target
from bayesgan_tf.data.image_sets import ImageFiles, decode_splits
from bayesgan_tf.data.listing import list_images
from bayesgan_tf.data.storage import get_file_signature

_TRAIN = ("train", "training")
# In order of preference.
_HELD_OUT = (
    "test",
    "testing",
    "val",
    "valid",
    "validation",
    "eval",
    "evaluation",
    "dev",
    "holdout",
)
_UNLABELED = ("unlabelled", "unlabeled")
_KEYWORD = re.compile("|".join(sorted(_TRAIN + _HELD_OUT + _UNLABELED, key=len, reverse=True)))
_GENERIC_WORD = re.compile(r"[\W_]|(data|set|split|image|img|photo|picture|file|sample|example)s?")

# Maps each image's path, relative to the root, to its class name or None.
type ClassByPath = dict[Path, str | None]


def load_directory(root: Path, target: Target) -> Dataset:
    """Loads `root`, whose subdirectories are either its classes or its splits."""
    train, test, test_name = _partition_paths(list_images(root))
    classes = tuple(sorted(set(filter(None, train.values()))))
    class_indices = {None: -1} | {name: index for index, name in enumerate(classes)}
    for path, name in test.items():
        if name not in class_indices:
            raise ValueError(f"{root / path} has the class {name!r}, which has no training images.")
    splits = {"train": train} | ({test_name: test} if test else {})
    files = [_describe_files(root, name, paths) for name, paths in splits.items()]
    codec, split_rows = decode_splits(files, target)
    train_split, *test_splits = (
        Split(rows, np.array([class_indices[name] for name in split.values()]), codec)
        for rows, split in zip(split_rows, splits.values(), strict=True)
    )
    return Dataset(train_split, next(iter(test_splits), None), classes, test_name)


def load_image_files(source: Path, codec: Codec) -> tuple[list[str], Split]:
    """Loads one image, or all below a directory, unlabeled. Also returns their relative paths."""
    is_directory = source.is_dir()
    root = source if is_directory else source.parent
    paths = list_images(source) if is_directory else [Path(source.name)]
    files = _describe_files(root, "all" if is_directory else "single file", paths)
    _, [rows] = decode_splits([files], codec)
    return [path.as_posix() for path in paths], Split(rows, np.full(len(paths), -1), codec)


def _describe_files(root: Path, split_name: str, relative_paths: Collection[Path]) -> ImageFiles:
    paths = [root / path for path in relative_paths]
    version = list(map(get_file_signature, paths))
    return ImageFiles((root.resolve(), split_name), version, lambda: paths, len(paths))


def _partition_paths(paths: list[Path]) -> tuple[ClassByPath, ClassByPath, str]:
    """Returns the training images, the held-out images and the name of their split."""
    keywords = _find_split_keywords({path.parts[0] for path in paths if len(path.parts) > 1})
    if not keywords:
        return {path: _get_class(path.parts) for path in paths}, {}, "test"
    found = set(keywords.values())
    labeled = {keywords[path.parts[0]] for path in paths if _get_class(path.parts[1:])}
    test_name = next(
        (name for names in (labeled, found) for name in _HELD_OUT if name in names), ""
    )
    train: ClassByPath = {}
    test: ClassByPath = {}
    for path in paths:
        keyword = keywords.get(path.parts[0])
        if keyword == test_name:
            test[path] = _get_class(path.parts[1:])
        elif keyword not in _HELD_OUT:
            train[path] = _get_class(path.parts[1:]) if keyword in _TRAIN else None
    return train, test, test_name or "test"


def _find_split_keywords(names: set[str]) -> dict[str, str]:
    """Maps each top-level directory to its split keyword, or returns {} if they are classes."""
    parsed = {name: _parse_split_name(name) for name in sorted(names)}
    train_qualifiers, held_out_qualifiers = (
        {qualifier for keyword, qualifier in parsed.values() if keyword in group}
        for group in (_TRAIN, _HELD_OUT)
    )
    # seg_train and seg_test are splits, but bullet_train and test_tube are classes.
    qualifiers = train_qualifiers & (held_out_qualifiers | {""})
    keywords = {
        name: keyword
        for name, (keyword, qualifier) in parsed.items()
        if keyword and qualifiers and qualifier in ("", min(qualifiers))
    }
    if not (other_names := sorted(names - set(keywords))):
        return keywords
    if qualifiers & held_out_qualifiers:
        raise ValueError(
            f"The directory {other_names[0]!r} holds images beside train/ and test/ splits, so it "
            "is neither a class nor a split. Move it into a split, or rename it to unlabelled."
        )
    has_only_keywords = all(
        keyword in re.findall("[a-z]+", name.lower()) for name, (keyword, _) in parsed.items()
    )
    if has_only_keywords and train_qualifiers and held_out_qualifiers:
        raise ValueError(
            f"The directories {sorted(names)} are ambiguous: they may be classes or splits. Rename "
            "splits to train and test, or move classes into train/."
        )
    return {}  # A class may be called "train".


def _parse_split_name(name: str) -> tuple[str, str]:
    """Returns the split keyword in `name`, and the rest of `name` without its generic words.

    >>> [_parse_split_name(name) for name in ("Training Data", "val2017", "cats")]
    [('training', ''), ('val', '2017'), ('', 'cats')]
    """
    name = name.lower()
    match = _KEYWORD.search(name)
    keyword = match[0] if match else ""
    return keyword, _GENERIC_WORD.sub("", name.replace(keyword, " ", 1))


def _get_class(parts: tuple[str, ...]) -> str | None:
    """Returns the class of the image whose path below its split has these `parts`."""
    if len(parts) < 2 or _is_unlabeled(parts[0]):
        return None
    return unicodedata.normalize("NFC", parts[0])  # macOS stores decomposed accents.


@functools.cache
def _is_unlabeled(name: str) -> bool:
    keyword, qualifier = _parse_split_name(name)
    return keyword in _UNLABELED and not qualifier
