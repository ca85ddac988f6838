"""Making, measuring, cutting, joining, matching and hashing strings."""

from collections.abc import Iterable, Sequence
from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import either
from headrace._build import constant, convert_to_tensor, is_tensor, node, op
from headrace._scopes import name_scope
from headrace._sparse_tensor import SparseTensor
from headrace._tensor import Tensor, TensorLike


def length(input: TensorLike, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """`unit` may also be "UTF8_CHAR"."""
    return op("StringLength", input, unit=unit, name=name)


def lower(input: TensorLike, encoding: str = "", name: str | None = None) -> Tensor:
    """Changes ASCII letters only, unless `encoding` is "utf-8"."""
    return op("StringLower", input, encoding=encoding, name=name)


def upper(input: TensorLike, encoding: str = "", name: str | None = None) -> Tensor:
    """Changes ASCII letters only, unless `encoding` is "utf-8"."""
    return op("StringUpper", input, encoding=encoding, name=name)


def strip(input: TensorLike, name: str | None = None) -> Tensor:
    return op("StringStrip", input, name=name)


def substr(input: TensorLike, pos: TensorLike, len: TensorLike, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """A negative `pos` counts from the end. `pos` and `len` have one shape, which is broadcast with the input's."""
    return op("Substr", input, pos, len, unit=unit, name=name)


def format(
    template: str, inputs: TensorLike, placeholder: str = "{}", summarize: int = 3, name: str | None = None
) -> Tensor:
    """One string, in which each placeholder shows a tensor: `summarize` elements at each end of each axis."""
    tensors = [inputs] if is_tensor(inputs) else list(inputs)
    return op("StringFormat", tensors, template=template, placeholder=placeholder, summarize=summarize, name=name)


def as_string(
    input: TensorLike,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Formats each element as printf does."""
    attrs = {"precision": precision, "scientific": scientific, "shortest": shortest, "width": width, "fill": fill}
    return op("AsString", input, name=name, **attrs)


def string_join(inputs: Iterable[TensorLike], separator: str = "", name: str | None = None) -> Tensor:
    """Joins tensors of one shape element by element. Scalars may be among them."""
    return op("StringJoin", list(inputs), separator=separator, name=name)


def reduce_join(
    inputs: TensorLike,
    axis: TensorLike = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keepdims: bool | None = None,
) -> Tensor:
    """Joins along the axes in the order given. By default, it joins all the elements in row-major order."""
    axis, keep = either(axis=axis, reduction_indices=reduction_indices), either(keepdims=keepdims, keep_dims=keep_dims)
    with name_scope(None, "ReduceJoin", [inputs, axis]):
        texts = convert_to_tensor(inputs, _dtypes.string)
        if axis is None and texts.shape.rank is None:
            axis = op("Range", op("Rank", texts) - 1, -1, -1)
        elif axis is None:
            axis = constant(list(reversed(range(len(texts.shape)))), _dtypes.int32)
        return op("ReduceJoin", texts, axis, keep_dims=bool(keep), separator=separator, name=name)


def unsorted_segment_join(
    inputs: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, separator: str = "", name: str | None = None
) -> Tensor:
    return op("UnsortedSegmentJoin", inputs, segment_ids, num_segments, separator=separator, name=name)


def regex_full_match(input: TensorLike, pattern: TensorLike, name: str | None = None) -> Tensor:
    """The pattern is in RE2's syntax."""
    if isinstance(pattern, str | bytes):
        return op("StaticRegexFullMatch", input, pattern=pattern, name=name)
    return op("RegexFullMatch", input, pattern, name=name)


def regex_replace(
    input: TensorLike, pattern: TensorLike, rewrite: TensorLike, replace_global: bool = True, name: str | None = None
) -> Tensor:
    r"""The pattern is in RE2's syntax. In `rewrite`, \0 stands for the match and \1 to \9 for its groups."""
    if isinstance(pattern, str | bytes) and isinstance(rewrite, str | bytes):
        return op(
            "StaticRegexReplace", input, pattern=pattern, rewrite=rewrite, replace_global=replace_global, name=name
        )
    return op("RegexReplace", input, pattern, rewrite, replace_global=replace_global, name=name)


def _check_result_type(result_type: str) -> None:
    if result_type == "RaggedTensor":
        raise NotImplementedError("Headrace does not have tf.RaggedTensor: use result_type='SparseTensor'")
    if result_type != "SparseTensor":
        raise ValueError(f"result_type must be 'SparseTensor', not {result_type!r}")


def string_split(
    source: TensorLike,
    sep: TensorLike = None,
    skip_empty: bool = True,
    delimiter: TensorLike = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> SparseTensor:
    """Splits a vector's strings at any byte of `sep`, which is a space by default. An empty one gives single bytes."""
    _check_result_type(result_type)
    sep = either(sep=sep, delimiter=delimiter)
    with name_scope(name, "StringSplit", [source]):
        return SparseTensor(*node("StringSplit", source, " " if sep is None else sep, skip_empty=skip_empty).outputs)


def split(
    input: TensorLike = None,
    sep: TensorLike = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: TensorLike = None,
    name: str | None = None,
) -> SparseTensor:
    """Splits a vector's strings at the whole of `sep`, or else at runs of white space."""
    _check_result_type(result_type)
    input = either(input=input, source=source)
    with name_scope(name, "StringSplit", [input]):
        texts = convert_to_tensor(input, _dtypes.string, "input")
        if texts.shape.rank == 0:
            texts = op("ExpandDims", texts, 0)
        return SparseTensor(*node("StringSplitV2", texts, "" if sep is None else sep, maxsplit=maxsplit).outputs)


def to_number(
    string_tensor: TensorLike = None, out_type: Any = _dtypes.float32, name: str | None = None, input: TensorLike = None
) -> Tensor:
    return op("StringToNumber", either(string_tensor=string_tensor, input=input), out_type=out_type, name=name)


def to_hash_bucket(
    string_tensor: TensorLike = None, num_buckets: int | None = None, name: str | None = None, input: TensorLike = None
) -> Tensor:
    """By MurmurHash."""
    return op(
        "StringToHashBucket", either(string_tensor=string_tensor, input=input), num_buckets=num_buckets, name=name
    )


def to_hash_bucket_fast(input: TensorLike, num_buckets: int, name: str | None = None) -> Tensor:
    """By FarmHash."""
    return op("StringToHashBucketFast", input, num_buckets=num_buckets, name=name)


def to_hash_bucket_strong(input: TensorLike, num_buckets: int, key: Sequence[int], name: str | None = None) -> Tensor:
    """By SipHash, under a key of two numbers."""
    return op("StringToHashBucketStrong", input, num_buckets=num_buckets, key=key, name=name)


def fingerprint(data: TensorLike, method: TensorLike = "farmhash64", name: str | None = None) -> Tensor:
    """Eight bytes for each item along the first axis."""
    return op("Fingerprint", data, method, name=name)
