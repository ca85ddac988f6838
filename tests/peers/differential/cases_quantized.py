"""Quantised graphs. Codes must agree exactly, and so must the floats that become codes."""

import numpy as np

from tests.peers.differential import QUANTIZED, array, by_shape, close, draws, exactly, known


def codes(d, dtype, shape):
    limits = np.iinfo(dtype[1:])
    reach = d.pick([300, 100_000, 2**31])
    return d.tensor(dtype, shape, max(limits.min, -reach), min(limits.max, reach))


def limits(d, shape=(), dtype="float32"):
    """A range. Most hold zero."""
    low = d.tensor("float32", shape, -6, 1) * d.pick([0, 0.01, 1, 1, 1, 40])
    return [array(low, dtype), array(low + d.tensor("float32", shape, 0.5, 12) * d.pick([1, 1, 1, 40]), dtype)]


def limits_by_axis(d, shape, dtype="float32"):
    axis = d.int(0, len(shape) - 1) if shape and d.chance() else -1
    return axis, limits(d, [shape[axis]] if axis >= 0 else [], dtype)


def floats(d, shape, dtype="float32"):
    return d.tensor(dtype, shape, -8, 8)


@draws("Cast", "Bitcast", compare=exactly)
def retyping(d):
    pair = [d.pick(QUANTIZED), d.pick([*QUANTIZED, "int32", "uint8", "int64"])][:: d.pick([1, -1])]
    target = {"DstT" if d.name == "Cast" else "type": pair[1]}
    return d.op(d.name, d.tensor(pair[0], [*d.shape(max_rank=2), d.pick([2, 4, 8])]), **target)


def but_for_overflow(case, ours, theirs):
    """The top of a qint32 range is 2**31 as a float, which TensorFlow wraps round to the lowest code."""
    by_shape(case, ours, theirs)
    wrapped = (ours[0].astype(int) == 2**31 - 128) & (theirs[0].astype(int) == -(2**31))
    exactly(case, ours, [np.where(wrapped, ours[0], theirs[0]), *theirs[1:]])


@draws("QuantizeV2", compare=but_for_overflow)
def quantize(d):
    shape, mode = d.shape(), d.pick(["MIN_COMBINED", "MIN_FIRST", "SCALED"])
    axis, ranges = limits_by_axis(d, shape)
    attrs = {"mode": mode, "axis": axis, "ensure_minimum_range": d.pick([0.01, 2.0]), "T": d.pick(QUANTIZED)}
    return d.op(d.name, floats(d, shape), *ranges, **attrs, **({} if mode == "SCALED" else {"round_mode": None}))


@draws("Dequantize", compare=exactly)
def dequantize(d):
    x = codes(d, d.pick(QUANTIZED), d.shape())
    axis, ranges = limits_by_axis(d, x.shape)
    return d.op(d.name, x, *ranges, axis=axis, dtype=d.pick(["float32"] * 4 + ["bfloat16"]))


@draws("Requantize", "RequantizationRange", "QuantizeDownAndShrinkRange", compare=exactly)
def rerange(d):
    x, wide = codes(d, "qint32", d.shape()), [np.float32(end * d.pick([1, 1000])) for end in (-d.float(1, 9), 5)]
    attrs = {} if d.name == "RequantizationRange" else {"out_type": "quint8"}
    return d.op(d.name, x, *wide, *(limits(d) if d.name == "Requantize" else []), **attrs)


def binary(d, x_shape, y_shape, dtype="quint8", **attrs):
    return d.op(d.name, codes(d, dtype, x_shape), codes(d, dtype, y_shape), *limits(d), *limits(d), **attrs)


@draws("QuantizedConv2D", compare=exactly)
def convolution(d):
    image, stride = [d.int(1, 2), d.int(3, 8), d.int(3, 8), d.size(empty=False)], d.int(1, 3)
    kernel = [*d.ints(2, 1, 3), image[3], d.size(empty=False)]
    ranges = [np.float32(d.float(*ends)) for ends in [(-3, 0), (0, 3)] * 2]
    inputs = [codes(d, "quint8", image), codes(d, "quint8", kernel), *ranges]
    return d.op(d.name, *inputs, strides=[1, stride, stride, 1], out_type=None)


@draws("QuantizedMatMul", compare=exactly)
def product(d):
    (m, k, n), flip_a, flip_b = d.shape(3, empty=False), d.chance(), d.chance()
    a, b = [k, m] if flip_a else [m, k], [n, k] if flip_b else [k, n]
    return binary(d, a, b, transpose_a=flip_a, transpose_b=flip_b, Toutput=None)


@draws("QuantizedAdd", "QuantizedMul", compare=exactly)
def arithmetic(d):
    shape = d.shape(max_rank=4, empty=False)
    return binary(d, *[shape, shape[d.int(0, len(shape)) :]][:: d.pick([1, -1])], Toutput=None)


@draws("QuantizedBiasAdd", compare=exactly)
def bias(d):
    shape = d.shape(min_rank=2, empty=False)
    return binary(d, shape, shape[-1:], d.pick(["quint8", "qint8"]), out_type="qint32")


@draws("QuantizedRelu", "QuantizedRelu6", compare=exactly)
def activation(d):
    dtype = d.pick(["quint8", "qint32"])
    return d.op(d.name, codes(d, dtype, d.shape()), *limits(d), out_type=dtype)


@draws("QuantizedMaxPool", "QuantizedAvgPool", compare=exactly)
def pool(d):
    x = codes(d, d.pick(["quint8", "qint8"]), [d.int(1, 2), *d.ints(2, 3, 8), d.size(empty=False)])
    return d.op(d.name, x, *limits(d), ksize=[1, *d.ints(2, 1, 3), 1], strides=[1, *d.ints(2, 1, 3), 1])


@draws("QuantizedConcat", compare=exactly)
def concat(d):
    shape, dtype = d.shape(min_rank=1, empty=False), d.pick(["quint8", "qint32"])
    axis, shared = d.int(0, len(shape) - 1), limits(d)
    parts = [codes(d, dtype, [*shape[:axis], size, *shape[axis + 1 :]]) for size in d.ints(d.int(2, 4), 1, 3)]
    lows, highs = zip(*(shared if d.chance() else limits(d) for _ in parts), strict=True)
    return d.op(d.name, axis, parts, list(lows), list(highs))


@draws("QuantizedReshape", compare=exactly)
def reshape(d):
    x = codes(d, d.pick(["quint8", "qint32"]), d.shape())
    return d.op(d.name, x, array(d.pick([[-1], x.shape[::-1]]), d.index_type()), *limits(d))


@draws("QuantizedResizeBilinear")
def resize(d):
    dtype, shape = d.pick(["quint8", "qint32", "float32"]), d.shape(4, empty=False)
    x = floats(d, shape) if dtype == "float32" else codes(d, dtype, shape)
    return d.op(d.name, x, list(shape[1:3]) if d.chance(0.1) else d.ints(2, 1, 12), *limits(d))


def within_one_code(case, ours, theirs):
    """The codes follow from sums, whose order is free."""
    np.testing.assert_allclose(ours[0].astype(int), theirs[0], atol=1, rtol=0)
    close()(case, ours[1:], theirs[1:])


@draws("QuantizedInstanceNorm", compare=within_one_code)
def instance_norm(d):
    x = codes(d, "quint8", [d.int(1, 2), *d.ints(2, 2, 6), d.size(empty=False)])
    return d.op(d.name, x, *limits(d), given_y_min=-1.5, given_y_max=2.0, min_separation=d.pick([0.001, 9.0]))


def fake_quant(d):
    shape = d.shape(min_rank=1)
    tensors = [floats(d, shape) for _ in range(1 + d.name.endswith("Gradient"))]
    low, high = limits(d, shape[-1:] if "PerChannel" in d.name else ())
    if "Args" in d.name:
        return d.op(d.name, *tensors, min=float(low), max=float(high), num_bits=d.int(2, 16))
    learnt = d.random.random(low.shape) < 0.9
    return d.op(d.name, *tensors, *(array(end * learnt, "float32") for end in (low, high)), num_bits=d.int(2, 16))


for kind in ["Args", "Vars", "VarsPerChannel"]:
    draws(f"FakeQuantWithMinMax{kind}", compare=exactly)(fake_quant)
    draws(f"FakeQuantWithMinMax{kind}Gradient")(fake_quant)


@draws("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4", compare=exactly)
def round_trip(d):
    x, bits = floats(d, d.shape(empty=False), d.dtype()), d.pick([2, 4, 8, 8, 16, 30])
    axis, ranges = limits_by_axis(d, x.shape, x.dtype.name)
    if d.name.endswith("V3"):
        return d.op(d.name, x, *ranges, bits, axis=axis)
    return d.op(d.name, x, *ranges, num_bits=bits, axis=axis)


@draws("QuantizeAndDequantize", compare=exactly)
def first_round_trip(d):
    low, high = map(float, limits(d))
    return d.op(
        d.name, floats(d, d.shape(empty=False), d.dtype()), input_min=low, input_max=high, num_bits=d.int(2, 16)
    )


@draws("QuantizeAndDequantizeV4Grad", compare=exactly)
def round_trip_gradient(d):
    dtype, shape = d.dtype(), d.shape(empty=False)
    axis, ranges = limits_by_axis(d, shape, dtype)
    return d.op(d.name, floats(d, shape, dtype), floats(d, shape, dtype), *ranges, axis=axis)


known(
    "QuantizedConv2D",
    "With a stride that is 2 or more beyond the window, TensorFlow crops the image, unlike its own Conv2D",
    when=lambda case: case["padding"] == "SAME" and case["strides"][1] >= min(case["filter"].shape[:2]) + 2,
)
known("QuantizedResizeBilinear", "The two contradict each other", ours="align_corners and half_pixel_centers")
known("FakeQuantWithMinMaxVarsPerChannelGradient", "We take any rank", theirs="must be at most rank 4")
known("Dequantize", "We give bfloat16 in every mode", theirs="When output type is bfloat16")
known("QuantizeV2 Dequantize", "We have MIN_FIRST for each slice too", theirs="MIN_FIRST mode is not implemented")
known(
    "QuantizeV2",
    "For one slice, TensorFlow gives scalar ranges, against its own shape function",
    when=lambda case: case["axis"] >= 0 and case["min_range"].shape == (1,),
)
known(
    "QuantizeAndDequantizeV2 QuantizeAndDequantizeV4",
    "TensorFlow refuses ranges that are given for each slice, though it documents them",
    theirs="input_min must be a scalar",
    when=lambda case: case["axis"] >= 0,
)
known("QuantizeAndDequantizeV3", "TensorFlow refuses scalars in this version", theirs="Axis: -1 Input Dimensions: 0")
