"""Validation of settings."""


def require_positive_integers(settings: object, *names: str) -> None:
    """Raises ValueError if a named attribute is neither a positive integer nor None."""
    for name in names:
        value = getattr(settings, name)
        if value is not None and not (isinstance(value, int) and value > 0):
            binding = f"{type(settings).__name__}.{name}"
            raise ValueError(f"{binding} must be a positive integer, not {value!r}.")
