"""Parsing, ragged tensors, crosses, counts and sets."""

import math

import numpy as np

from tests.peers.differential import array, draws, exactly, known
from tests.peers.differential.cases_sparse import some_shape, sparse

_LISTS = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}


class Wanted:
    """Some features of one layout: their keys, types, and for dense ones shapes and defaults."""

    def __init__(self, d, prefix, count=None, padded=False):
        count = d.int(0, 2) if count is None else count
        self.d, self.dense = d, prefix.endswith("dense")
        self.keys = tuple(f"{prefix}{i}" for i in range(count))
        self.types = tuple(d.pick(list(_LISTS)) for _ in range(count))
        self.shapes = tuple([-1] * (padded and d.chance(0.3)) + d.ints(d.int(0, 2), 1, 2) for _ in range(count))
        self.splits = tuple(d.index_type() for _ in range(count))
        self.defaults = [
            d.tensor(dtype, [] if -1 in shape else d.pick([shape, shape, [0]]))
            for dtype, shape in zip(self.types, self.shapes, strict=True)
        ]

    def fill(self, feature, i):
        d, shape = self.d, self.shapes[i]
        count = d.int(0, 3) if not self.dense or -1 in shape else 1
        count = count * abs(math.prod(shape)) + d.chance(0.01)
        dtype = d.pick(list(_LISTS)) if d.chance(0.01) else self.types[i]
        values = getattr(feature, _LISTS[dtype])
        values.SetInParent()
        values.value.extend(d.tensor(dtype, [count], special=True).tolist())

    def write(self, features):
        for i, key in enumerate(self.keys):
            if self.d.chance(0.85):
                self.fill(features.feature[key], i)

    def write_lists(self, lists):
        for i, key in enumerate(self.keys):
            if self.d.chance(0.9):
                steps = lists.feature_list[key].feature
                for _ in range(self.d.int(0, 3)):
                    self.fill(steps.add(), i)


def records(d, shape, groups, lists=()):
    def one():
        record = d.tf.train.SequenceExample()
        for group in [*groups, Wanted(d, "unread")]:
            group.write(record.context)
        for group in lists:
            group.write_lists(record.feature_lists)
        return record.SerializeToString()[: -1 if d.chance(0.01) else None]

    return array([one() for _ in range(math.prod(shape))], "string").reshape(shape)


def text(items):
    return array(items, "string")


def without_splits(outputs, count, end):
    """For one record, TensorFlow does not fill in the `count` outermost row splits that stand before output `end`."""
    return outputs[: end - count] + outputs[end:]


@draws("ParseExample ParseExampleV2 ParseSingleExample", compare=exactly)
def examples(d):
    s, dense, r = Wanted(d, "sparse"), Wanted(d, "dense", d.int(1, 3), padded=True), Wanted(d, "ragged")
    batch = [] if "Single" in d.name or ("V2" in d.name and d.chance(0.3)) else [d.int(0, 4)]
    x, attrs = records(d, batch, [s, dense, r]), {"sparse_types": s.types, "dense_shapes": dense.shapes}
    names = d.tensor("string", d.pick([batch, [0]]))
    if d.name == "ParseExample":
        return d.op(d.name, x, names, s.keys, dense.keys, dense.defaults, **attrs)
    attrs["num_sparse"] = len(s.keys)
    if d.name == "ParseSingleExample":
        return d.op(d.name, x, dense.defaults, sparse_keys=s.keys, dense_keys=dense.keys, **attrs)
    attrs |= {"ragged_value_types": r.types, "ragged_split_types": r.splits}
    node = d.op(d.name, x, names, text(s.keys), text(dense.keys), text(r.keys), dense.defaults, **attrs)
    return node if batch else without_splits(node.outputs(), len(r.keys), len(node.outputs()))


@draws("ParseSingleSequenceExample ParseSequenceExample ParseSequenceExampleV2", compare=exactly)
def sequences(d):
    batch = [] if "Single" in d.name or ("V2" in d.name and d.chance(0.3)) else [d.int(0, 3)]
    layouts = ["sparse", "dense", "ragged"] if "V2" in d.name else ["sparse", "dense"]
    context, lists = ({f"{x}_{y}": Wanted(d, f"{x}_{y}") for y in layouts} for x in ["context", "feature_list"])
    x, groups, attrs = records(d, batch, context.values(), lists.values()), context | lists, {}
    for name, group in groups.items():
        if name.endswith("ragged"):
            attrs |= {f"{name}_value_types": group.types, f"{name}_split_types": group.splits}
            continue
        attrs[f"{name}_shapes" if group.dense else f"{name}_types"] = group.shapes if group.dense else group.types
        if name != "context_dense" or "V2" not in d.name:
            attrs[f"N{name}"] = len(group.keys)
    steps, defaults = lists["feature_list_dense"], context["context_dense"].defaults
    attrs["feature_list_dense_types"], optional = steps.types, tuple(key for key in steps.keys if d.chance(0.7))
    if "Single" in d.name:
        return d.op(d.name, x, text(optional), *[group.keys for group in groups.values()], defaults, "name", **attrs)
    if "V2" not in d.name:
        attrs |= {f"{name}_keys": group.keys for name, group in groups.items()}
        return d.op(d.name, x, text([]), defaults, feature_list_dense_missing_assumed_empty=optional, **attrs)
    flags = array([key in optional for key in steps.keys], "bool")
    node = d.op(d.name, x, text([]), *[text(group.keys) for group in groups.values()], flags, defaults, **attrs)
    if batch:
        return node
    sparse_count, dense_count, count = (len(group.keys) for group in context.values())
    inner = len(lists["feature_list_ragged"].keys)
    outputs = without_splits(node.outputs(), inner, len(node.outputs()) - inner)
    return without_splits(outputs, count, 3 * sparse_count + dense_count + 2 * count) or node


@draws("DecodeCSV", compare=exactly)
def csv(d):
    numbers = ["1", "-20", " 7 ", "", '"3"', "NA", "007"]
    fields = {"int32": numbers, "int64": [*numbers, "12345678901"], "string": [*numbers, '"a,b"', '"""q"""', '"\n"']}
    fields |= dict.fromkeys(["float32", "float64"], (*numbers, "1e-3", "-inf", "nan", ".5", "+2", "1e99"))
    odd = ['a"b', '"a', '"a"b', "x", "1.5", "\n1", "1\n", "1,2", "+1", "0x1F", "1 2", " "]
    types, delimiter, shape = (
        [d.pick(list(fields)) for _ in range(d.int(1, 4))],
        d.pick(",,;|"),
        d.ints(d.int(0, 2), 0, 2),
    )
    lines = [
        delimiter.join(d.pick(odd if d.chance(0.06) else fields[dtype]) for dtype in types)
        for _ in range(math.prod(shape))
    ]
    columns = [i for i in range(len(types)) if d.chance()] if d.chance() else []
    defaults = [d.tensor(types[i], d.pick([[], [1], [1], [0]])) for i in columns or range(len(types))]
    attrs = {"field_delim": delimiter, "na_value": "NA", "select_cols": columns, "use_quote_delim": d.chance(0.8)}
    return d.op(d.name, text(lines).reshape(shape), defaults, **attrs)


@draws("SerializeTensor", compare=exactly)
def serialize(d):
    return d.op(d.name, d.tensor(d.dtype(), d.shape()))


@draws("ParseTensor", compare=exactly)
def parse_tensor(d):
    x = d.tensor(dtype := d.dtype("out_type"), d.shape())
    return d.op(d.name, text(d.tf.make_tensor_proto(x, dtype).SerializeToString()), out_type=dtype)


def nested_splits(d, rows, depth, kind):
    """Splits for each ragged axis, and the number of values."""
    splits = []
    for _ in range(depth):
        splits.append(array(np.cumsum([0, *d.ints(rows, 0, 3)]), kind))
        rows = int(splits[-1][-1])
    return splits, rows


def ragged(d, dtype):
    splits, count = nested_splits(d, d.int(0, 4), d.int(1, 3), d.index_type())
    return splits, d.tensor(dtype, [count, *d.ints(d.int(0, 2), 1, 3)])


@draws("RaggedTensorToTensor")
def to_tensor(d):
    (splits, values), kinds, partitions = ragged(d, dtype := d.dtype()), [], []
    for s in splits:
        if (by_rows := d.chance(0.4)) and not kinds:
            kinds, partitions = ["FIRST_DIM_SIZE"], [array(len(s) - 1, s.dtype.name)]
        kinds.append("VALUE_ROWIDS" if by_rows else "ROW_SPLITS")
        partitions.append(array(np.repeat(np.arange(len(s) - 1), np.diff(s)), s.dtype.name) if by_rows else s)
    sizes = [d.pick([-1, size]) for size in [*d.ints(len(splits) + 1, 0, 4), *values.shape[1:]]]
    shape, default = (
        array(d.pick([-1, sizes, sizes]), d.index_type()),
        d.tensor(dtype, d.broadcastable(values.shape[1:])),
    )
    return d.op(d.name, shape, values, default, partitions, row_partition_types=kinds)


@draws("RaggedTensorToSparse")
def to_sparse(d):
    return d.op(d.name, *ragged(d, d.dtype()))


@draws("RaggedGather")
def gather(d):
    splits, values = ragged(d, d.dtype("Tvalues"))
    indices = d.indices(d.ints(d.int(0, 3), 0, 3), len(splits[0]) - 1)
    return d.op(d.name, splits, values, indices, OUTPUT_RAGGED_RANK=indices.ndim + len(splits) - 1)


@draws("RaggedRange", compare=exactly)
def ranges(d):
    dtype, rows = d.dtype(), d.size()
    starts, limits, deltas = (d.tensor(dtype, d.pick([[], [rows]]), low, 9) for low in [-9, -9, 1])
    return d.op(d.name, starts, limits, array(deltas * d.pick([1, -1]), dtype))


@draws("SparseCross SparseCrossV2 SparseCrossHashed RaggedCross")
def cross(d):
    rows, hashed, buckets = d.int(0, 4), d.chance(), d.pick([0, 7, 10**9])
    order = "".join(d.pick("RSD" if d.name == "RaggedCross" else "SD") for _ in range(d.int(1, 3)))

    def types(kind):
        crashes = kind == "D" and hashed and d.name == "SparseCrossHashed"  # TensorFlow reads a number as an address
        return ["string" if crashes else d.pick(["int64", "string"]) for _ in range(order.count(kind))]

    parts = [sparse(d, dtype, [rows, d.int(0, 3)], -(2**40), 2**40) for dtype in types("S")]
    columns = [[part[i] for part in parts] for i in range(3)]
    columns.append([d.tensor(dtype, [rows, d.int(1, 2)], -(2**40), 2**40) for dtype in types("D")])
    if d.name == "SparseCrossV2":
        return d.op(d.name, *columns, d.pick(["", "_X_", "-"]))
    if d.name == "SparseCrossHashed":
        return d.op(d.name, *columns, buckets, hashed, d.ints(2, -9, 999))
    attrs = {"hashed_output": hashed, "num_buckets": buckets, "hash_key": d.pick([0xDECAFCAFFE, -3])}
    out = "int64" if hashed else "string"
    if d.name == "SparseCross":
        internal = "string" if all(x.dtype == object for x in columns[1] + columns[3]) else "int64"
        return d.op(d.name, *columns, out_type=out, internal_type=internal, **attrs)
    kind = attrs["out_row_splits_type"] = d.index_type()  # TensorFlow dies of mixed ones
    splits = [nested_splits(d, rows, 1, kind) for _ in range(order.count("R"))]
    values = [d.tensor(dtype, [count]) for dtype, (_, count) in zip(types("R"), splits, strict=True)]
    return d.op(d.name, values, [s[0] for s, _ in splits], *columns, input_order=order, out_values_type=out, **attrs)


@draws(*[f"{x}Bincount {x}CountSparseOutput" for x in ["Dense", "Sparse", "Ragged"]])
def count(d):
    kind, shape = d.index_type(), d.shape(min_rank=1, max_rank=2)
    if d.name.startswith("Sparse"):
        inputs = sparse(d, kind, shape, 0, 6)
    elif d.name.startswith("Ragged"):
        splits, total = nested_splits(d, shape[0], 1, "int64")
        inputs = [splits[0], d.tensor(kind, [total], 0, 6)]
    else:
        inputs = [d.tensor(kind, shape, 0, 6)]
    weights = d.tensor(d.pick(["int32", "int64", "float32", "float64"]), d.pick([inputs[:2][-1].shape, [0]]), -2, 2)
    if d.name.endswith("Bincount"):
        return d.op(d.name, *inputs, d.int(0, 8), weights)
    return d.op(d.name, *inputs, weights, minlength=d.pick([-1, 0, 9]), maxlength=d.pick([-1, -1, 0, 4, 12]))


@draws("DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation")
def set_operation(d):
    dtype, batch, inputs = d.dtype(), d.shape(min_rank=1, max_rank=3), []
    for layout in d.name.split("To"):
        shape = [*batch, d.int(0, 5)]
        inputs += sparse(d, dtype, shape, -3, 3) if layout.startswith("Sparse") else [d.tensor(dtype, shape, -3, 3)]
    return d.op(d.name, *inputs, set_operation=d.pick(["a-b", "b-a", "intersection", "union"]))


@draws("SetSize")
def set_size(d):
    return d.op(d.name, *sparse(d, d.dtype(), some_shape(d, 2), -3, 3))


@draws("UniqueV2 UniqueWithCountsV2")
def unique(d):
    x = d.tensor(d.dtype(), d.shape(min_rank=1, max_rank=3), 0, 1)
    x = np.take(x, d.indices([d.size()], x.shape[axis]), axis) if x.shape[axis := d.axis(x.ndim)] else x
    return d.op(d.name, x, array([] if x.ndim == 1 and d.chance() else [axis], d.index_type()))


def _odd_keys(case):
    return case["feature_list_dense_missing_assumed_empty"].ndim != 1


_BINCOUNTS = "DenseBincount SparseBincount RaggedBincount"
_COUNTS = "DenseCountSparseOutput SparseCountSparseOutput RaggedCountSparseOutput"
known(
    _BINCOUNTS, "no kernel runs for an empty result", theirs="negative|Splits must", when=lambda case: case["size"] == 0
)
known(
    f"{_BINCOUNTS} {_COUNTS}",
    "TensorFlow does not check",
    ours="'weights' must be|must have rank 1|not be negative|descend",
)
known(_COUNTS, "TensorFlow refuses an empty batch", theirs="dimension cannot be 0|at least 2 elements")
known("SparseCountSparseOutput", "only the row of an entry matters", theirs="Invalid index value")
known("ParseSingleSequenceExample", "a set of keys may have any shape", theirs="Shape must be rank 1", when=_odd_keys)
known(
    "RaggedCross SparseCross SparseCrossV2 SparseCrossHashed",
    "TensorFlow does not check",
    ours="does not fit indices|must be sorted|must have rank 2",
)
known("RaggedTensorToTensor", "TensorFlow does not check", ours="rows is negative|row ids must be|row splits|rows hold")
known("RaggedTensorToTensor", "TensorFlow aligns a default of lower rank on the left", theirs=r"default_value.shape\[-")
known(
    "DenseToSparseSetOperation SparseToSparseSetOperation SetSize",
    "TensorFlow loses members if it is told not to validate indices that are out of order",
    when=lambda case: case.spoiled.endswith("indices") and not case["validate_indices"],
)
known("SetSize DenseToSparseSetOperation SparseToSparseSetOperation", "TensorFlow may not check", ours="out of range")
known(
    "ParseSequenceExample ParseSequenceExampleV2",
    "TensorFlow misses a required feature in an empty batch",
    when=lambda case: case["serialized"].size == 0,
    theirs="Inconsistent max number of elements .* but found 0",
)
known("SetSize SparseCountSparseOutput", "there may be no rows", theirs=r"dim_size\[0\] = 0|allocate 0 batches")
