"""Writes tables, figures and markers without replacing a file that this package did not write."""

import io
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bayesgan_tf.outputs import OutputDirectory

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURE_DPI = 90


def iterate_numbered_paths(path: Path) -> Iterator[Path]:
    """Yields `name.ext`, `name_2.ext`, `name_3.ext` and so on."""
    yield path
    for number in itertools.count(2):
        yield path.with_stem(f"{path.stem}_{number}")


def find_writable_path(path: Path) -> Path:
    """Returns the first numbered form of `path` that is unused or is an unmodified output."""
    directory = OutputDirectory(path.parent)
    candidates = iterate_numbered_paths(path)
    return next(candidate for candidate in candidates if not directory.is_foreign(candidate.name))


def write_artifact(path: Path, content: bytes) -> Path:
    """Writes to `find_writable_path(path)`, reports it if that is not `path`, and returns it."""
    writable_path = find_writable_path(path)
    with OutputDirectory(path.parent).open_file(writable_path.name) as file:
        file.write(content)
    if writable_path != path:
        print(
            f"{path} is not a recorded, unmodified output, so it is kept. "
            f"Wrote {writable_path.name} instead.",
            file=sys.stderr,
        )
    return writable_path


def write_figure(path: Path, figure: "Figure") -> Path:
    """Writes a PNG with `write_artifact`."""
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=_FIGURE_DPI)
    return write_artifact(path, buffer.getvalue())
