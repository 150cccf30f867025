"""A score with its protocol."""

from typing import Any, NamedTuple


class Score(NamedTuple):
    """A measured value, and the settings with which it was measured.

    Attributes:
        value: A number, a boolean, or a dict with a number or None for each class name.
        protocol: The settings.
    """

    value: Any
    protocol: dict[str, Any]


type Scores = dict[str, Score]


def format_scores(scores: Scores) -> dict[str, Any]:
    """Returns `scores` in the layout of results.json."""
    values = {name: score.value for name, score in scores.items()}
    return values | {"protocol": {name: score.protocol for name, score in scores.items()}}
