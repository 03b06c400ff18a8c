"""A cached hash for distributions that contain other distributions."""

from dataclasses import fields
from typing import Any


def get_cached_hash(instance: Any) -> int:
    """The hash of a frozen dataclass's fields, computed once and not at each cache lookup.

    Assign it to `__hash__` in the class body, because `dataclass` replaces an inherited one.
    """
    value: int | None = instance.__dict__.get("_hash")
    if value is None:
        values = tuple(getattr(instance, field.name) for field in fields(instance))
        value = instance.__dict__["_hash"] = hash(values)
    return value
