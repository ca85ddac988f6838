"""Structures of lists, tuples, named tuples and mappings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

_SEQUENCES = (list, tuple)


def flatten(nest: Any, leaves: list[Any]) -> list[Any]:
    """Appends the leaves of `nest` to `leaves`, and returns that. A mapping keeps its own order."""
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
    if isinstance(nest, _SEQUENCES):
        return container_like(nest, [pack(item, leaves) for item in nest])
    if isinstance(nest, str) or not isinstance(nest, Mapping):
        return next(leaves)
    return container_like(nest, {key: pack(item, leaves) for key, item in nest.items()})


def container_like(nest: Any, items: Any) -> Any:
    """A container of the kind of `nest`. For a mapping, `items` is a dict."""
    kind = type(nest)
    if isinstance(nest, defaultdict):
        return kind(nest.default_factory, items)
    return items if kind is list else kind(*items) if hasattr(nest, "_fields") else kind(items)


# The rest is tf.nest, where the leaves of a mapping come in the order of its sorted keys.


def is_nested(seq: Any) -> bool:
    return isinstance(seq, list | tuple | Mapping)


def children(nest: Any) -> list[Any]:
    return [nest[key] for key in sorted(nest)] if isinstance(nest, Mapping) else list(nest)


def leaves_of(structure: Any) -> list[Any]:
    return [leaf for child in children(structure) for leaf in leaves_of(child)] if is_nested(structure) else [structure]


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any]) -> Any:
    leaves, count = list(flat_sequence), len(leaves_of(structure))
    if len(leaves) != count:
        raise ValueError(f"The structure has {count} elements, but there are {len(leaves)} to put in it: {structure}")

    def rebuild(nest: Any, rest: Iterator[Any]) -> Any:
        if not is_nested(nest):
            return next(rest)
        items = [rebuild(child, rest) for child in children(nest)]
        if not isinstance(nest, Mapping):
            return container_like(nest, items)
        by_key = dict(zip(sorted(nest), items, strict=True))
        return container_like(nest, {key: by_key[key] for key in nest})

    return rebuild(structure, iter(leaves))


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    def compare(a: Any, b: Any) -> None:
        if not is_nested(a) and not is_nested(b):
            return
        keys = [set(nest) if isinstance(nest, Mapping) else is_nested(nest) and len(nest) + 1 for nest in (a, b)]
        if keys[0] != keys[1]:
            raise ValueError(f"The two structures differ:\n  {nest1}\n  {nest2}")
        if check_types and type(a).__name__ != type(b).__name__:
            raise TypeError(f"One structure has a {type(a).__name__} where the other has a {type(b).__name__}")
        for pair in zip(children(a), children(b), strict=True):
            compare(*pair)

    compare(nest1, nest2)


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    return pack_sequence_as(structure[0], [func(*items) for items in zip(*map(leaves_of, structure), strict=True)])
