"""Fetches may be nested in lists, tuples, named tuples and mappings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

_SEQUENCES = (list, tuple)


def flatten(nest: Any, leaves: list[Any]) -> list[Any]:
    """Appends the leaves of `nest` to `leaves`, and returns that."""
    if isinstance(nest, _SEQUENCES):
        for item in nest:
            flatten(item, leaves)
    elif isinstance(nest, str) or not isinstance(nest, Mapping):
        leaves.append(nest)
    else:
        for item in nest.values():
            flatten(item, leaves)
    return leaves


def pack(nest: Any, leaves: Iterator[Any]) -> Any:
    """A copy of `nest`, with its leaves taken from `leaves`."""
    kind: Any = type(nest)
    if isinstance(nest, _SEQUENCES):
        items = [pack(item, leaves) for item in nest]
        return items if kind is list else kind(*items) if hasattr(nest, "_fields") else kind(items)
    if isinstance(nest, str) or not isinstance(nest, Mapping):
        return next(leaves)
    entries = {key: pack(item, leaves) for key, item in nest.items()}
    return kind(nest.default_factory, entries) if isinstance(nest, defaultdict) else kind(entries)
