"""Converts an array of labels to class indices."""

import numbers

import numpy as np

from bayesgan_tf.data.storage import Rows

# How NumPy, pandas and spreadsheets write a missing value, and this package's own markers.
_MISSING_LABELS = frozenset(
    {"", "nan", "NaN", "NAN", "NaT", "None", "null", "NULL", "NA", "<NA>", "N/A", "n/a", "#N/A"}
    | {"-1", "-1.0", "unlabelled", "unlabeled"}
)


def encode_labels(
    name: str, labels: Rows | None, row_count: int, classes: tuple[str, ...] | None = None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Returns each row's index in `classes` or -1, and `classes`: by default, the sorted labels."""
    if labels is None:
        return np.full(row_count, -1), classes or ()
    if labels.shape not in ((row_count,), (row_count, 1)):
        raise ValueError(
            f"{name} must hold one label for each of {row_count} rows, not {labels.shape}."
        )
    values, inverse = np.unique(_convert_objects(labels[:].ravel()), return_inverse=True)
    if values.dtype.kind in "biuf":
        values = np.where(np.isnan(values), -1.0, values) if values.dtype.kind == "f" else values
        if not np.all((values == np.floor(values)) & (values >= -1) & np.isfinite(values)):
            raise ValueError(f"{name} must hold whole numbers or strings, with -1 for unlabelled.")
        values = values.astype(np.int64)
    strings = (
        np.strings.decode(values) if values.dtype.kind == "S" else values.astype(str)
    ).tolist()
    present = [string for string in strings if string.strip() not in _MISSING_LABELS]
    classes = tuple(present) if classes is None else classes
    class_indices = {string: index for index, string in enumerate(classes)}
    if unknown := [string for string in present if string not in class_indices]:
        raise ValueError(f"{name} has the class {unknown[0]}, which y does not have.")
    return np.array([class_indices.get(string, -1) for string in strings])[inverse], classes


def _convert_objects(labels: np.ndarray) -> np.ndarray:
    """Converts an object array to numbers if it holds only numbers and None, else to strings."""
    if labels.dtype != object:
        return labels
    if all(label is None or isinstance(label, numbers.Real) for label in labels):
        return np.array([-1 if label is None else label for label in labels])
    return labels.astype(str)
