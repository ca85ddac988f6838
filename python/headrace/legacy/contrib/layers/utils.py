"""What layers, and the programs that define their own, do with their arguments and outputs."""

import collections as _collections
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import headrace as tf
from headrace.legacy.internals import constant_value, smart_cond

__all__ = [
    "append_tensor_alias", "collect_named_outputs", "constant_value", "convert_collection_to_dict",
    "get_tensor_aliases", "get_variable_collections", "last_dimension", "n_positive_integers", "smart_cond",
    "two_element_tuple",
]  # fmt: skip


def append_tensor_alias(tensor: Any, alias: str) -> Any:
    vars(tensor).setdefault("aliases", []).append(alias.removesuffix("/"))
    return tensor


def get_tensor_aliases(tensor: Any) -> list[str]:
    return getattr(tensor, "aliases", [tensor.name.removesuffix(":0")])


def collect_named_outputs(collections: str | Iterable[str] | None, alias: str, outputs: Any) -> Any:
    """Adds `outputs` to the collections, in which `convert_collection_to_dict` finds it by this alias."""
    if collections:
        tf.add_to_collections(collections, append_tensor_alias(outputs, alias))
    return outputs


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> dict[str, Any]:
    tensors = tf.get_collection(collection)
    if clear_collection:
        tf.get_default_graph().clear_collection(collection)
    return _collections.OrderedDict((alias, tensor) for tensor in tensors for alias in get_tensor_aliases(tensor))


def get_variable_collections(variables_collections: Any, name: str) -> Any:
    """They are a list for all of a layer's variables, or a dict of lists."""
    return variables_collections.get(name) if isinstance(variables_collections, Mapping) else variables_collections


def last_dimension(shape: tf.TensorShape, min_rank: int = 1) -> int:
    size = shape.with_rank_at_least(min_rank)[-1].value
    if size is None:
        raise ValueError(f"The last dimension of shape {shape} must be known")
    return size


def n_positive_integers(n: int, value: Any) -> tuple[int, ...]:
    """One number stands for all."""
    sizes = tuple(map(operator.index, value if hasattr(value, "__len__") else [value] * n))
    if len(sizes) != n or min(sizes) < 1:
        raise ValueError(f"Expected a positive integer or {n} of them, not {value!r}")
    return sizes


def two_element_tuple(int_or_tuple: Any) -> tuple[int, ...]:
    return n_positive_integers(2, int_or_tuple)
