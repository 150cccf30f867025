"""The numbers in Tables 1 and 2 of the paper, with the digits that it prints."""

from bayesgan_tf.experiments.studies import Run, format_label_setting

_DATA_NAMES = {
    "cifar10": "cifar10",
    "svhn_cropped": "svhn",
    "imagenet2012": "imagenet",
    "imagenet_resized": "imagenet",
}

# The test error in percent, as the mean ± the deviation of 10 runs, for each number of labels.
_TABLE_1_METHODS = "supervised", "dcgan10", "wdcgan", "bayesgan", "probgan", "fhmc"
_TABLE_1 = {
    ("cifar10", 500): "65.1 ± 2.3, 30.9 ± 2.7, 55.8 ± 2.9, 30.5 ± 2.3, 30.1 ± 2.8, 29.8 ± 2.7",
    ("cifar10", 1000): "54.6 ± 2.1, 29.1 ± 2.4, 48.8 ± 3.2, 27.4 ± 2.1, 27.7 ± 3.1, 27.6 ± 2.8",
    ("cifar10", 2000): "52.4 ± 2.4, 26.8 ± 3.3, 37.9 ± 2.5, 24.2 ± 1.9, 28.3 ± 2.5, 23.3 ± 2.3",
    ("cifar10", 4000): "48.1 ± 1.0, 24.7 ± 2.7, 28.2 ± 2.9, 22.3 ± 3.2, 21.7 ± 2.8, 20.7 ± 2.6",
    ("svhn", 1000): "55.1 ± 3.3, 30.8 ± 2.3, 30.1 ± 1.9, 28.7 ± 3.1, 26.4 ± 2.1, 26.6 ± 2.2",
    ("svhn", 2000): "36.7 ± 2.63, 17.9 ± 1.7, 27.2 ± 2.6, 14.2 ± 2.8, 14.1 ± 2.6, 13.4 ± 1.8",
    ("svhn", 4000): "28.2 ± 3.13, 15.8 ± 1.4, 25.1 ± 2.8, 12.7 ± 2.9, 13.5 ± 1.7, 11.7 ± 1.4",
    ("svhn", 8000): "21.1 ± 2.2, 15.1 ± 1.3, 20.1 ± 1.9, 9.2 ± 1.8, 11.4 ± 1.8, 8.9 ± 0.9",
    ("imagenet", 1000): "57.6 ± 4.2, 53.4 ± 3.1, 55.7 ± 3.7, 48.9 ± 4.3, 47.8 ± 4.6, 43.8 ± 4.4",
    ("imagenet", 2000): "42.3 ± 3.5, 38.7 ± 2.5, 40.6 ± 3.1, 34.6 ± 4.6, 34.5 ± 3.8, 33.6 ± 3.7",
    ("imagenet", 4000): "40.1 ± 3.6, 31.8 ± 2.1, 35.5 ± 2.9, 27.8 ± 3.8, 26.8 ± 3.2, 25.9 ± 3.5",
    ("imagenet", 8000): "36.8 ± 4.1, 28.3 ± 1.8, 34.3 ± 2.7, 24.4 ± 3.1, 24.1 ± 2.8, 22.7 ± 2.7",
}

_TABLE_2_METHODS = "dcgan10", "bayesgan", "probgan", "fhmc"
_TABLE_2 = {
    ("cifar10", "inception_score"): "7.78 ± 0.101, 7.69 ± 0.96, 7.72 ± 0.100, 8.86 ± 0.095",
    ("cifar10", "fid"): "23.81, 24.75, 24.63, 18.73",
    ("cifar10", "minutes_per_epoch"): "143, 91, 94, 92",
    ("svhn", "inception_score"): "8.34 ± 0.107, 8.27 ± 0.102, 8.19 ± 0.087, 8.41 ± 0.094",
    ("svhn", "fid"): "49.61, 51.78, 52.32, 11.21",
    ("svhn", "minutes_per_epoch"): "151, 98, 94, 85",
    ("imagenet", "inception_score"): "8.41 ± 0.113, 8.51 ± 0.108, 8.56 ± 0.075, 8.61 ± 0.073",
    ("imagenet", "fid"): "30.2, 29.78, 28.12, 12.83",
    ("imagenet", "minutes_per_epoch"): "671, 358, 349, 336",
}

_CELLS = {
    ("classification", data, format_label_setting(label_count), method, "test_error"): cell
    for (data, label_count), row in _TABLE_1.items()
    for method, cell in zip(_TABLE_1_METHODS, row.split(", "), strict=True)
} | {
    ("generation", data, "", method, score_name): cell
    for (data, score_name), row in _TABLE_2.items()
    for method, cell in zip(_TABLE_2_METHODS, row.split(", "), strict=True)
}


def get_paper_score(run: Run, score_name: str) -> str | None:
    """Returns the paper's cell for a run whose `data` is its source, or None if there is none."""
    data = _DATA_NAMES.get(run.data.partition("/")[0].partition(":")[0], "")
    key = run.study, data, run.setting, run.method, score_name
    return None if run.variant else _CELLS.get(key)
