import numpy as np

import headrace as tf
from tests.ops.table import HALF, INF, NAN, Error, Row, rand, words

TOO_LARGE = Error("out of memory", tf.errors.ResourceExhaustedError)


def plumbing_rows():
    x = rand(2, 3)
    for op in ["Identity", "StopGradient", "PreventGradient", "Snapshot"]:
        yield Row(op, [x], x)
    yield Row("IdentityN", [x, words(2)], (x, words(2)))
    yield Row("NoOp", [], ())
    yield Row("PlaceholderWithDefault", [x], x, shape=tf.TensorShape([None, 3]))
    yield Row("PlaceholderWithDefault", [x], Error("must have shape"), shape=tf.TensorShape([None, 4]))
    yield Row("EnsureShape", [x], x, shape=tf.TensorShape([None, 3]))
    yield Row("EnsureShape", [x], Error(r"must have shape \[\?, 4\]"), shape=tf.TensorShape([None, 4]))
    yield Row("Assert", [True, b"never"], ())
    yield Row("Assert", [False, b"too big", [1, 2]], Error(r"assertion failed: \[too big\] \[\[1, 2\]\]"))
    yield Row("CheckNumerics", [x], x, message="m")
    yield Row("CheckNumerics", [[1.0, NAN]], Error("loss: .*NaN"), message="loss")
    yield Row("CheckNumerics", [HALF([INF])], Error("Inf"), message="loss")


def shape_rows():
    x = rand(2, 1, 6)
    yield Row("Shape", [x], [2, 1, 6])
    yield Row("Shape", [1.0], np.int64([]), out_type=tf.int64)
    yield Row("ShapeN", [x, rand(0)], ([2, 1, 6], [0]))
    yield Row("Size", [x], 12)
    yield Row("Rank", [x], 3)
    yield Row("Reshape", [x, [-1, 4]], x.reshape(3, 4))
    yield Row("Reshape", [words(1), np.int64([])], words())
    yield Row("Reshape", [rand(0, 6), [-1, 2]], rand(0, 2))
    yield Row("Reshape", [rand(0, 6), [0, -1, 2]], rand(0, 3, 2))
    yield Row("Reshape", [x, [5, -1]], Error("cannot reshape"))
    yield Row("Reshape", [x, [-1, -1]], Error("only once"))
    yield Row("Reshape", [x, [-2, 6]], Error("negative size"))
    yield Row("ExpandDims", [x, -1], x[..., None])
    yield Row("ExpandDims", [x, 4], Error("axis 4 is out of range"))
    yield Row("Squeeze", [x], x[:, 0])
    yield Row("Squeeze", [x[:1]], x[:1, 0], squeeze_dims=[-2])
    yield Row("Squeeze", [x], Error("not 1"), squeeze_dims=[0])


def generator_rows():
    yield Row("Fill", [[300, 200], 1.5], np.full((300, 200), 1.5))
    yield Row("Fill", [[2], b"a"], [b"a", b"a"])
    yield Row("Fill", [np.int32([]), 7], 7)
    yield Row("Fill", [[-1], 7], Error("negative size"))
    yield Row("Fill", [[1 << 20, 1 << 20], 1.0], TOO_LARGE, unlike_tf="it would try")
    yield Row("Fill", [[1 << 30] * 4, 1.0], TOO_LARGE, unlike_tf="it would try")
    yield Row("ZerosLike", [words(2)], [b"", b""])
    yield Row("ZerosLike", [[NAN]], [0.0])
    yield Row("ZerosLike", [rand(2, 3)], np.zeros((2, 3)))
    yield Row("OnesLike", [rand(2, 2, dtype=HALF)], np.ones((2, 2)))
    yield Row("Range", [3, 18, 4], [3, 7, 11, 15])
    yield Row("Range", [1.0, 0.0, -0.25], [1.0, 0.75, 0.5, 0.25])
    yield Row("Range", [2, 2, 1], np.int32([]))
    yield Row("Range", [0, 5, 0], Error("must not be 0"))
    yield Row("Range", [0, 5, -1], Error("do not lead"))
    yield Row("Range", [0.0, INF, 1.0], Error("too many"))
    yield Row("OneHot", [[0, 2, -1, 3], 3, 5.0, 1.0], [[5.0, 1, 1], [1, 1, 5], [1, 1, 1], [1, 1, 1]])
    yield Row("OneHot", [np.uint8([1, 0]), 3, b"y", b"n"], [[b"n", b"y"], [b"y", b"n"], [b"n", b"n"]], axis=0)


def strided_slice(x, *key):
    begin, end, strides = [], [], []
    masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    for bit, item in enumerate(key):
        span = item if isinstance(item, slice) else slice(item, item + 1) if isinstance(item, int) else slice(0, 0)
        flags = [span.start is None, span.stop is None, item is ..., item is None, isinstance(item, int)]
        for name, flag in zip(masks, flags, strict=True):
            masks[name] |= flag << bit
        begin.append(span.start or 0)
        end.append(span.stop or 0)
        strides.append(span.step or 1)
    return Row("StridedSlice", [x, begin, end, strides], np.asarray(x[key], x.dtype), **masks)


def moving_rows(x):
    """The ops that only move elements, on a tensor of shape [4, 6, 10]."""
    s = np.s_
    for key in [s[1:3,], s[-1, ::-1], s[..., 2], s[:, None, 1:99:2, -2::-3], s[3:1,], s[1, 2, 3], s[None, ..., None]]:
        yield strided_slice(x, *key)
    yield Row("Slice", [x, [1, 0, 2], [2, -1, 8]], x[1:3, :, 2:])
    yield Row("Slice", [x, [4, 0, 0], [0, 1, 1]], x[4:, :1, :1])
    for axis in [0, -1]:
        yield Row("Split", [axis, x], tuple(np.split(x, 2, axis)), like=x.dtype, num_split=2)
        yield Row("SplitV", [x, [1, -1, 0], axis], (*np.split(x, [1], axis), x.take([], axis)), num_split=3)
        yield Row("Unpack", [x], tuple(np.moveaxis(x, axis, 0)), num=x.shape[axis], axis=axis)
        yield Row(
            "ConcatV2", [x, x.take([], axis), x.take([1], axis), axis], np.concatenate([x, x.take([1], axis)], axis)
        )
        yield Row("Pack", [x, x[::-1].copy()], np.stack([x, x[::-1]], axis), axis=axis)
        yield Row("GatherV2", [x, [[3, 0], [1, 1]], axis], x.take([[3, 0], [1, 1]], axis))
    yield Row("Concat", [1, x, x], np.concatenate([x, x], 1))
    yield Row("Tile", [x, [2, 1, 3]], np.tile(x, [2, 1, 3]))
    yield Row("BroadcastTo", [x[:, :1], [2, 4, 3, 10]], np.broadcast_to(x[:, :1], [2, 4, 3, 10]))
    for order in [[2, 0, 1], [1, 0, 2], [0, 1, 2]]:
        yield Row("Transpose", [x, order], x.transpose(order))
    yield Row("ReverseV2", [x, [0, -1]], x[::-1, :, ::-1])
    paddings = [[1, 0], [2, 3], [0, 9]]
    yield Row("Pad", [x, paddings], np.pad(x, paddings, constant_values=b"" if x.dtype == object else 0))
    yield Row("PadV2", [x, paddings, x[1, 1, 1, ...]], np.pad(x, paddings, constant_values=x[1, 1, 1]))
    for mode in ["reflect", "symmetric"]:
        yield Row("MirrorPad", [x, paddings], np.pad(x, paddings, mode), mode=mode.upper())
    yield Row("Gather", [x, np.int64(2)], x[2])
    yield Row("GatherNd", [x, [[3, 5], [0, 1]]], x[[3, 0], [5, 1]])


def block_rows():
    x = rand(2, 3, 5, 12)
    spread = x.reshape(2, 3, 5, 2, 2, 3).transpose(0, 1, 3, 2, 4, 5).reshape(2, 6, 10, 3)
    yield Row("DepthToSpace", [x], spread, block_size=2)
    yield Row("SpaceToDepth", [spread], x, block_size=2)
    first = [np.moveaxis(array, -1, 1).copy() for array in (x, spread)]
    yield Row("DepthToSpace", first[:1], first[1], block_size=2, data_format="NCHW", unlike_tf="it lacks NCHW")
    yield Row("DepthToSpace", [x], Error("not divisible by 25"), block_size=5)
    for (p, q), paddings in [((2, 3), [[1, 0], [0, 1]]), ((4, 1), [[5, 4], [0, 0]])]:
        padded = np.pad(x, [[0, 0], *paddings, [0, 0]])
        batch = np.concatenate([padded[:, i::p, j::q] for i in range(p) for j in range(q)])
        yield Row("SpaceToBatchND", [x, [p, q], paddings], batch)
        yield Row("BatchToSpaceND", [batch, [p, q], paddings], x)
    yield Row("SpaceToBatchND", [x, [2, 2], [[0, 0], [0, 0]]], Error("does not fit blocks"))
    yield Row("BatchToSpaceND", [x, [3], [[0, 0]]], Error("not divisible"))


def rows():
    for family in [plumbing_rows, shape_rows, generator_rows, block_rows]:
        yield from family()
    for dtype in [np.float32, np.uint8, HALF, np.int64, np.complex128]:
        yield from moving_rows(rand(4, 6, 10, dtype=dtype))
    yield from moving_rows(words(4, 6, 10))

    large = rand(70, 130, 45)
    for order in [[2, 1, 0], [0, 2, 1], [1, 0, 2]]:
        yield Row("Transpose", [large, order], large.transpose(order))
    yield strided_slice(large, *np.s_[::-2, 3:, ::2])
    yield Row("Pad", [rand(0, 2), [[1, 1], [0, 0]]], np.zeros((2, 2)))

    x, picks = rand(2, 3, 4), np.int32([[3, 0], [1, 1]])
    yield Row("GatherV2", [x, picks, 2], np.stack([x[0][:, picks[0]], x[1][:, picks[1]]]), batch_dims=1)
    yield Row("GatherV2", [[1, 2], -1, 0], Error(r"index -1 is out of range.* \[0, 2\)"))
    yield Row("Gather", [x, [0, 2]], Error("index 2 is out of range"))
    yield Row("GatherNd", [x, [[0, 3]]], Error("index 3 is out of range"))
    yield Row("Slice", [x, [0, 2, 0], [1, 2, 1]], Error("out of range on axis 1"))
    yield Row("StridedSlice", [x, [2], [3], [1]], Error("index 2 is out of range"), shrink_axis_mask=1)
    yield Row("StridedSlice", [x, [0], [3], [0]], Error("stride is 0"))
    yield Row("StridedSlice", [x, [0] * 4, [1] * 4, [1] * 4], Error("too many indices"))
    yield Row("Split", [1, x], Error("evenly"), num_split=2)
    yield Row("SplitV", [x, [1, 1], 1], Error("do not add up"), num_split=2)
    yield Row("Unpack", [x], Error("cannot unpack"), num=3)
    yield Row("ConcatV2", [x, x[:1], 1], Error("cannot concatenate"))
    yield Row("Pack", [x, x[:1]], Error("one shape"))
    yield Row("Transpose", [x, [0, 0, 1]], Error("listed twice"))
    yield Row("Transpose", [x, [0, 1]], Error(r"must have shape \[3\]"))
    yield Row("Tile", [x, [1, -1, 1]], Error("negative"))
    yield Row("BroadcastTo", [x, [3, 4]], Error("cannot broadcast"))
    yield Row("Pad", [[1], [[-1, 0]]], Error("negative"))
    yield Row("MirrorPad", [[1, 2], [[2, 0]]], Error("cannot mirror"), mode="REFLECT")
