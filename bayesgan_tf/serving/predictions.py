"""Writes predictions as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from pathlib import Path
from typing import Any

from bayesgan_tf import data
from bayesgan_tf.outputs import open_output
from bayesgan_tf.serving.posterior import Posterior

_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
# Strings that a spreadsheet would evaluate, or parse as a number, a date or a boolean. A plain
# integer is exempt, since it is displayed unchanged.
_NEEDS_ESCAPE = re.compile(
    rf"""(?!(0|[1-9]\d{{0,10}})\Z)
    ( [\s=+\-@'] .*
    | (?=.*\d) ([\d\s.,:/%$€£()+\-e] | [ap]m | {_MONTH})+
    | true | false )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def write_predictions(posterior: Posterior, path: Path, source: str) -> int:
    """Classifies every example of `source`, and returns their number."""
    posterior.require_classifier()
    with open_output(path) as file:
        columns = _compute_columns(posterior, source)
        writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([list(columns), *zip(*columns.values(), strict=True)])
        # Excel needs a byte-order mark to read accents.
        encoding = "ascii" if text.getvalue().isascii() else "utf-8-sig"
        file.write(text.getvalue().encode(encoding, "backslashreplace"))
    return len(columns["class"])


def _compute_columns(posterior: Posterior, source: str) -> dict[str, list[Any]]:
    identifiers, splits = data.load_inputs(source, posterior.codec)
    probabilities, uncertainty = posterior.classify_splits(splits)
    if "file" in identifiers:
        identifiers["file"] = list(map(escape_cell, identifiers["file"]))
    names = list(map(escape_cell, posterior.classes))
    columns = identifiers | {"class": [names[index] for index in probabilities.argmax(axis=-1)]}
    numbers = {f"p_{name}": probabilities[:, k] for k, name in enumerate(posterior.classes)}
    numbers |= {"uncertainty": uncertainty, "novelty": posterior.score_novelty(splits)}
    for name, values in numbers.items():
        columns[name] = [float(f"{value:.7g}") for value in values.tolist()]
    return columns


def escape_cell(name: str) -> str:
    """Prefixes an apostrophe to a name that a spreadsheet would evaluate or convert.

    >>> [escape_cell(name) for name in ("cat", "7", "007", "3-4", "=1+1")]
    ['cat', '7', "'007", "'3-4", "'=1+1"]
    """
    return f"'{name}" if _NEEDS_ESCAPE.fullmatch(name) else name
