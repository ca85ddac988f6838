"""Parsing Examples, comma-separated values and serialized tensors."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from headrace import _dtypes
from headrace._arrays.generators import zeros
from headrace._build import constant, convert_to_tensor, node, op
from headrace._scopes import name_scope
from headrace._shapes import TensorShape
from headrace._sparse.arranging import merge
from headrace._sparse_tensor import SparseTensor
from headrace._tensor import Tensor, TensorLike


class FixedLenFeature(NamedTuple):
    """A dense feature. Without a default, every record must have it."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    """Any number of items of this shape. In a batch, the shorter ones are padded with the default."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """Any number of values, as a SparseTensor."""

    dtype: Any


class SparseFeature(NamedTuple):
    """A SparseTensor whose values are one feature, and whose indices along each axis are another."""

    index_key: str | Sequence[str]
    value_key: str
    dtype: Any
    size: int | Sequence[int]
    already_sorted: bool = False


Features = Mapping[str, FixedLenFeature | FixedLenSequenceFeature | VarLenFeature | SparseFeature]


def _strings(items: Any) -> Tensor:
    return constant(list(items), _dtypes.string)


def _index_keys(feature: SparseFeature) -> list[str]:
    return [feature.index_key] if isinstance(feature.index_key, str) else list(feature.index_key)


class _Columns:
    """Some features as the ops take them. `lists` says that they are the feature lists of a SequenceExample."""

    def __init__(self, features: Features | None, lists: bool = False) -> None:
        self.features = dict(sorted((features or {}).items()))
        self.sparse: dict[str, Any] = {}
        self.dense: dict[str, FixedLenFeature | FixedLenSequenceFeature] = {}
        self.shapes: list[TensorShape] = []
        for key, feature in self.features.items():
            if isinstance(feature, VarLenFeature):
                self._add_sparse(key, feature.dtype)
            elif isinstance(feature, SparseFeature) and not lists:
                for index_key in _index_keys(feature):
                    self._add_sparse(index_key, _dtypes.int64)
                self._add_sparse(feature.value_key, feature.dtype)
            elif isinstance(feature, FixedLenSequenceFeature) or (isinstance(feature, FixedLenFeature) and not lists):
                self._add_dense(key, feature, lists)
            else:
                raise ValueError(f"Feature '{key}' cannot be parsed here as {feature!r}")

    def _add_sparse(self, key: str, dtype: Any) -> None:
        if self.sparse.setdefault(key, _dtypes.as_dtype(dtype)) != _dtypes.as_dtype(dtype):
            raise ValueError(f"Feature '{key}' is asked for with two types")

    def _add_dense(self, key: str, feature: FixedLenFeature | FixedLenSequenceFeature, lists: bool) -> None:
        shape = TensorShape(feature.shape)
        if not shape.is_fully_defined():
            raise ValueError(f"Feature '{key}' needs a known shape, but has {shape}")
        if isinstance(feature, FixedLenSequenceFeature) and not lists:
            if not feature.allow_missing:
                raise ValueError(f"Feature '{key}' is not a feature list, so it needs allow_missing=True")
            shape = TensorShape([None]).concatenate(shape)
        elif lists and feature.default_value is not None:
            raise ValueError(f"Feature list '{key}' cannot have a default")
        self.dense[key] = feature
        self.shapes.append(shape)

    def defaults(self) -> list[Tensor]:
        def default(feature: FixedLenFeature | FixedLenSequenceFeature, shape: TensorShape) -> Tensor:
            padded = not shape.is_fully_defined()
            if feature.default_value is None:
                return zeros([] if padded else [0], feature.dtype)
            value = convert_to_tensor(feature.default_value, feature.dtype)
            return op("Reshape", value, constant([] if padded else shape.as_list(), _dtypes.int32))

        return list(map(default, self.dense.values(), self.shapes))

    def keys(self) -> list[Tensor]:
        """The sparse, the dense and the ragged ones."""
        return [_strings(self.sparse), _strings(self.dense), _strings([])]

    def take(self, outputs: Iterator[Tensor]) -> dict[str, Any]:
        lists = [[next(outputs) for _ in self.sparse] for _ in range(3)]
        sparse = dict(zip(self.sparse, map(SparseTensor, *lists), strict=True))
        results: dict[str, Any] = sparse | {key: next(outputs) for key in self.dense}
        for key, feature in self.features.items():
            if isinstance(feature, SparseFeature):
                ids = [sparse[index_key] for index_key in _index_keys(feature)]
                sizes = list(feature.size) if isinstance(feature.size, Sequence) else [feature.size]
                results[key] = merge(ids, sparse[feature.value_key], sizes, already_sorted=feature.already_sorted)
        return {key: results[key] for key in self.features}


def _names(names: TensorLike) -> TensorLike:
    return _strings([]) if names is None else names


def parse_example(
    serialized: TensorLike, features: Features, name: str | None = None, example_names: TensorLike = None
) -> dict[str, Any]:
    """A tensor or a sparse tensor for each feature of a vector of Examples. The names appear in errors."""
    if not features:
        raise ValueError("There are no features to parse")
    with name_scope(name, "ParseExample", [serialized, example_names]):
        wanted = _Columns(features)
        inputs = serialized, _names(example_names), *wanted.keys(), wanted.defaults()
        attrs: dict[str, Any] = {"num_sparse": len(wanted.sparse), "sparse_types": wanted.sparse.values()}
        attrs |= {"dense_shapes": wanted.shapes, "ragged_value_types": [], "ragged_split_types": []}
        return wanted.take(iter(node("ParseExampleV2", *inputs, **attrs).outputs))


def _scalar(serialized: TensorLike) -> Tensor:
    return op("EnsureShape", serialized, shape=[])


def parse_single_example(
    serialized: TensorLike, features: Features, name: str | None = None, example_names: TensorLike = None
) -> dict[str, Any]:
    with name_scope(name, "ParseSingleExample", [serialized, example_names]):
        return parse_example(_scalar(serialized), features, example_names=example_names)


def parse_sequence_example(
    serialized: TensorLike,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: TensorLike = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Tensor]]:
    """The context, the feature lists, and the lengths of the dense ones, which are padded with zeros."""
    if not context_features and not sequence_features:
        raise ValueError("There are no features to parse")
    with name_scope(name, "ParseSequenceExample", [serialized, example_names]):
        context, lists = _Columns(context_features), _Columns(sequence_features, lists=True)
        optional = [isinstance(x, FixedLenSequenceFeature) and x.allow_missing for x in lists.dense.values()]
        inputs = *context.keys(), *lists.keys(), constant(optional, _dtypes.bool), context.defaults()
        attrs: dict[str, Any] = {"Nfeature_list_dense": len(lists.dense)}
        attrs["feature_list_dense_types"] = [feature.dtype for feature in lists.dense.values()]
        for prefix, wanted in {"context": context, "feature_list": lists}.items():
            attrs |= {f"N{prefix}_sparse": len(wanted.sparse), f"{prefix}_sparse_types": wanted.sparse.values()}
            attrs[f"{prefix}_dense_shapes"] = wanted.shapes
        outputs = iter(node("ParseSequenceExampleV2", serialized, _names(example_names), *inputs, **attrs).outputs)
        return context.take(outputs), lists.take(outputs), dict(zip(lists.dense, outputs, strict=True))


def parse_single_sequence_example(
    serialized: TensorLike,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: TensorLike = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    with name_scope(name, "ParseSingleSequenceExample", [serialized, example_name]):
        return parse_sequence_example(_scalar(serialized), context_features, sequence_features, example_name)[:2]


def decode_csv(
    records: TensorLike,
    record_defaults: Sequence[TensorLike],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    """A tensor for each column, of the type of its default. An empty default makes the column required."""
    attrs = {"field_delim": field_delim, "use_quote_delim": use_quote_delim, "na_value": na_value}
    return node("DecodeCSV", records, list(record_defaults), select_cols=select_cols, name=name, **attrs).outputs


def serialize_tensor(tensor: TensorLike, name: str | None = None) -> Tensor:
    return op("SerializeTensor", tensor, name=name)


def parse_tensor(serialized: TensorLike, out_type: Any, name: str | None = None) -> Tensor:
    return op("ParseTensor", serialized, out_type=out_type, name=name)
