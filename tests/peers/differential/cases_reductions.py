"""Reductions, scans, segments and searches."""

import numpy as np

from tests.peers.differential import FLOATS, array, close, draws, exactly, has_nan, known


def terms(d, shape):
    """Products stay within the range of every float type."""
    dtype = "bool" if d.name in ("All", "Any") else d.dtype()
    if "prod" in d.name.lower() and dtype in FLOATS:
        return d.tensor(dtype, shape, 0.9, 1.1, special=d.chance(0.1))
    return d.tensor(dtype, shape)


def with_ties(d, dtype, shape):
    return d.tensor(dtype, shape) if dtype not in FLOATS or d.chance() else array(d.tensor("int8", shape), dtype)


@draws("All Any Max Min", compare=exactly)
@draws("Mean Prod Sum", compare=close(8))
def reduction(d):
    x = terms(d, d.shape())
    axes = d.axis(x.ndim) if x.ndim and d.chance(0.3) else d.axes(x.ndim)
    return d.op(d.name, x, array(axes, d.index_type()))


@draws("ArgMax ArgMin")
def position(d):
    x = with_ties(d, d.dtype(), d.shape(min_rank=1))
    return d.op(d.name, x, array(d.axis(x.ndim), d.index_type()))  # TensorFlow misreads an int16


@draws("Cumprod Cumsum", compare=close(4))
def scan(d):
    x = terms(d, d.shape(min_rank=1))
    return d.op(d.name, x, array(d.axis(x.ndim), d.index_type()))


@draws("L2Loss", compare=close(8))
def l2_loss(d):
    return d.op("L2Loss", terms(d, d.shape()))


@draws("SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum", compare=close(4))
def segments(d):
    x = terms(d, d.shape(min_rank=1))
    return d.op(d.name, x, np.sort(d.indices([len(x)], d.int(1, 6))))


@draws("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum", compare=close(8))
def unsorted_segments(d):
    x, count = terms(d, d.shape()), d.size()
    ids = d.tensor(d.dtype("Tindices"), x.shape[: d.int(0, x.ndim)], -1, count - 1)
    return d.op(d.name, x, ids, array(count, d.index_type()))


@draws("Bincount")
def bincount(d):
    shape = d.shape(max_rank=3)
    return d.op("Bincount", d.indices(shape, 8, "int32"), d.size(), d.tensor(d.dtype(), d.pick([shape, [0]])))


@draws("HistogramFixedWidth")
def histogram(d):
    dtype = d.dtype()
    limits = array([d.int(0, 2), d.int(2, 6)], dtype)
    return d.op(d.name, d.tensor(dtype, d.shape()), limits, d.size())


@draws("TopKV2", compare=exactly)
def top_k(d):
    x = with_ties(d, d.dtype(), d.shape(min_rank=1))
    return d.op("TopKV2", x, array(d.int(0, x.shape[-1]), d.dtype("Tk")), sorted=True)


@draws("InTopK InTopKV2")
def in_top_k(d):
    dtype, x, k = d.dtype(), with_ties(d, "float32", d.shape(2)), d.int(0, 4)
    inputs = d.named(predictions=x, targets=d.indices([len(x)], x.shape[1], dtype), k=array(k, dtype))
    return d.op(d.name, *inputs, **({"k": k} if d.name == "InTopK" else {}))


@draws("LowerBound UpperBound")
def bound(d):
    dtype, (rows, length, count) = d.dtype(), d.shape(3)
    table = np.sort(d.tensor(dtype, [rows, length], -3, 3), axis=1)
    values = np.concatenate([table[:, :2], d.tensor(dtype, [rows, count])], axis=1)
    return d.op(d.name, table, values)


@draws("Where")
def where(d):
    return d.op("Where", with_ties(d, d.dtype(), d.shape()))


@draws("Unique UniqueWithCounts", compare=exactly)
def unique(d):
    return d.op(d.name, with_ties(d, d.dtype(), [d.size() * 3]))


@draws("ListDiff", compare=exactly)
def list_diff(d):
    dtype = d.dtype()
    return d.op("ListDiff", with_ties(d, dtype, [d.size() * 2]), with_ties(d, dtype, [d.size()]))


def has_both_zeros(case):
    x = case["x"]
    return x.dtype.name == "bfloat16" and len(set(np.signbit(x[x == 0]))) == 2


known("All Any Max Mean Min Prod Sum", "TensorFlow 1 let an axis be named twice", theirs="duplicate dimension")
known("Mean", "a mean of nothing is NaN", when=lambda case: case["input"].dtype.kind == "c" and case["input"].size == 0)
known(
    "SegmentMax SegmentMin UnsortedSegmentMax UnsortedSegmentMin",
    "TensorFlow keeps a NaN only if it comes first",
    when=has_nan,
)
known("TopKV2", "TensorFlow's order is undefined with a NaN", when=has_nan)
known("Where", "TensorFlow refuses scalars", theirs="Unhandled input dimensions: 0")
known("Where", "TensorFlow's kernel lacks the type", theirs="No WhereOp available")
known("Unique UniqueWithCounts", "TensorFlow tells the two zeros of bfloat16 apart", when=has_both_zeros)
known(
    "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
    "ids are not checked for an empty result",
    when=lambda case: case["num_segments"] == 0,
    theirs="is out of range",
)
