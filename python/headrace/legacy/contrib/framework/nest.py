"""`tf.nest`, with its older names."""

from collections.abc import Callable, Mapping
from typing import Any

from headrace.nest import assert_same_structure, flatten, is_nested, map_structure, pack_sequence_as

__all__ = [
    "assert_same_structure", "flatten", "flatten_up_to", "is_nested", "is_sequence", "map_structure",
    "map_structure_up_to", "pack_sequence_as",
]  # fmt: skip

is_sequence = is_nested


def flatten_up_to(shallow_tree: Any, input_tree: Any) -> list[Any]:
    """The parts of `input_tree` that stand where `shallow_tree` has its leaves."""
    if not is_nested(shallow_tree):
        return [input_tree]
    if not is_nested(input_tree) or len(input_tree) != len(shallow_tree):
        raise ValueError(f"{input_tree} does not have the structure of {shallow_tree}")
    keys = sorted(shallow_tree) if isinstance(shallow_tree, Mapping) else range(len(shallow_tree))
    return [part for key in keys for part in flatten_up_to(shallow_tree[key], input_tree[key])]


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any) -> Any:
    return pack_sequence_as(shallow_tree, map(func, *(flatten_up_to(shallow_tree, tree) for tree in inputs)))
