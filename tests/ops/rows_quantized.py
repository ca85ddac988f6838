"""Quantised graphs. Most ranges here have a whole number or a half for each step, so results can be read off."""

import numpy as np

import headrace as tf
from tests.ops.table import Error, Row, rand

# Differences cannot check a gradient that passes straight through. See tests/python/test_quantization.py.
ELSEWHERE = {f"FakeQuantWithMinMax{kind}" for kind in ["Args", "Vars", "VarsPerChannel"]}
ELSEWHERE |= {f"QuantizeAndDequantize{version}" for version in ["", "V2", "V3", "V4"]}

F = np.float32
THROUGH = {"no_gradient_check": "its gradient passes straight through the rounding"}
BYTE, HALVES, WORD = [0.0, 255.0], [-5.0, 122.5], [-(2.0**31), 2.0**31]  # zero has the code 10 in HALVES


def codes(values, dtype=tf.quint8):
    return np.asarray(values, dtype.name[1:]).view(dtype.as_numpy_dtype)


def moving():
    x = np.arange(6, dtype=np.uint8).reshape(2, 3)
    yield Row("Identity", [codes(x)], x)
    yield Row("Reshape", [codes(x, tf.qint32), [3, 2]], np.int32(x).reshape(3, 2))
    yield Row("Transpose", [codes(x, tf.qint8), [1, 0]], np.int8(x).T)
    yield Row("ConcatV2", [codes(x), codes(x), 1], np.hstack([x, x]))
    yield Row("GatherV2", [codes(x), [1, 1], 0], x[[1, 1]])
    yield Row("Shape", [codes(x)], [2, 3])
    yield Row("Cast", [codes([-3, 7], tf.qint16)], [-3.0, 7.0], DstT=tf.float32)
    yield Row("Cast", [[-3, 7]], np.int8([-3, 7]), DstT=tf.qint8)
    yield Row("Bitcast", [codes([255, 1])], np.int8([-1, 1]), type=tf.qint8)
    yield Row("Neg", [codes(x, tf.qint8)], Error("attr 'T' is qint8"))


def converting():
    x, first, scaled = [-9.0, -0.25, 0.2, 0.25, 200.0], {"mode": "MIN_FIRST"}, {"mode": "SCALED"}
    yield Row("QuantizeV2", [x, *HALVES], (np.uint8([0, 10, 10, 11, 255]), *HALVES), T=tf.quint8)
    yield Row("QuantizeV2", [x, *HALVES], (np.int8([-128, -119, -118, -118, 127]), *HALVES), T=tf.qint8)
    yield Row("QuantizeV2", [x, *HALVES], (np.uint8([0, 9, 10, 11, 255]), *HALVES), T=tf.quint8, **first)
    yield Row("QuantizeV2", [x, -1.0, 63.5], (np.int8([-18, -1, 0, 1, 127]), -64.0, 63.5), T=tf.qint8, **scaled)
    even = {"T": tf.qint8, "round_mode": "HALF_TO_EVEN", "narrow_range": True}
    yield Row("QuantizeV2", [x, -1.0, 63.5], (np.int8([-18, 0, 0, 0, 127]), -63.5, 63.5), **even, **scaled)
    yield Row("QuantizeV2", [[2.0], 3.0, 6.0], (np.uint8([85]), 0.0, 6.0), T=tf.quint8)
    each = [[[1.0, 1.0], [2.0, 2.0]], [0.0, 0.0], [255.0, 127.5]]
    yield Row("QuantizeV2", each, (np.uint8([[1, 1], [4, 4]]), *each[1:]), T=tf.quint8, axis=0)
    yield Row("QuantizeV2", [x, 1.0, 0.0], Error("is below 'min_range'"), T=tf.quint8)
    yield Row("QuantizeV2", [x, [0.0, 0.0], [1.0, 1.0]], Error("must have shape"), T=tf.quint8, axis=0)

    for mode in ["MIN_COMBINED", "MIN_FIRST"]:
        yield Row("Dequantize", [codes([0, 11, 255]), *HALVES], [-5.0, 0.5, 122.5], mode=mode)
        yield Row("Dequantize", [codes([-128, 0], tf.qint8), *HALVES], [-5.0, 59.0], mode=mode)
    yield Row("Dequantize", [codes([-128, 3], tf.qint8), -1.0, 63.5], [-64.0, 1.5], **scaled)
    yield Row("Dequantize", [codes([[2, 2]]), *each[1:]], [[2.0, 1.0]], axis=1)

    wide = codes([-7, 0, 3, 200], tf.qint32)
    yield Row("Requantize", [wide, *WORD, *HALVES], (np.uint8([0, 10, 16, 255]), *HALVES), out_type=tf.quint8)
    yield Row("Requantize", [wide, *WORD, 1.0, 2.0], Error("must be at most 0"), out_type=tf.quint8)
    wide = codes([2**28, 2**29, 2**30], tf.qint32)
    yield Row("RequantizationRange", [wide, -8.0, 8.0], (0.0, 4.0))
    yield Row("QuantizeDownAndShrinkRange", [wide, -8.0, 8.0], (np.uint8([64, 128, 255]), 0.0, 4.0), out_type=tf.quint8)


def layers():
    a, b = np.uint8([[0, 255, 30], [9, 10, 11]]), np.uint8([[255, 1], [254, 0], [7, 200]])
    centred, products = np.int32(a) - 10, [-(2.0**30), 2.0**30]
    yield Row("QuantizedMatMul", [codes(a), codes(b), *HALVES, *BYTE], (centred @ b, *products))
    yield Row("QuantizedMatMul", [codes(a), codes(b), 1.0, 1.0, *BYTE], Error("must end above its start"))
    yield Row("QuantizedMul", [codes(a), codes(a[0]), *HALVES, *BYTE], (centred * a[0], *products))
    # The padding stands for zero, and not for the code 0.
    image, window = codes(a.reshape(1, 2, 3, 1)), {"strides": [1, 1, 1, 1], "padding": "SAME"}
    sums = np.int32([[480, 285, 20], [-1, 2, 1]]).reshape(1, 2, 3, 1)
    yield Row("QuantizedConv2D", [image, codes([[[[1]], [[2]]]]), *HALVES, *BYTE], (sums, *products), **window)

    x, y, unit = codes([[0, 3], [255, 9]]), codes([1, 2]), [-128.0, 127.0]
    total = np.int32([[-255, -251], [0, -245]])
    yield Row("QuantizedAdd", [x, y, *unit, *unit], (total * 2**10, -(2.0**21), 2.0**21))
    yield Row("QuantizedBiasAdd", [x, y, *unit, *unit], (total * 2**7, -(2.0**24), 2.0**24), out_type=tf.qint32)
    yield Row("QuantizedBiasAdd", [x, codes([1]), *unit, *unit], Error("'bias' must have shape"), out_type=tf.qint32)

    yield Row("QuantizedRelu", [codes(a), *HALVES], (np.maximum(a, 10), *HALVES))
    yield Row("QuantizedRelu6", [codes(a), *HALVES], (np.clip(a, 10, 22), *HALVES))
    window["ksize"] = [1, 2, 2, 1]
    for op, result in [("Max", [255, 255, 30, 10, 11, 11]), ("Avg", [68, 76, 20, 9, 10, 11])]:
        yield Row(f"Quantized{op}Pool", [image, *HALVES], (np.uint8(result).reshape(image.shape), *HALVES), **window)
    yield Row("QuantizedReshape", [codes(a), [-1], *HALVES], (a.ravel(), *HALVES))
    joined = [0, codes([3, 200]), codes([8, 254]), 0.0, 0.0, 255.0, 127.5]
    yield Row("QuantizedConcat", joined, (np.uint8([3, 200, 4, 127]), *BYTE), N=2)
    stretched = np.uint8([0, 128, 255, 143, 30, 30]).reshape(1, 1, 6, 1)
    yield Row("QuantizedResizeBilinear", [image[:, :1], [1, 6], *BYTE], (stretched, *BYTE))
    pair, given = codes([[[[10], [30]]]]), {"output_range_given": True, "given_y_min": -5.0, "given_y_max": 122.5}
    yield Row("QuantizedInstanceNorm", [pair, *BYTE], (np.uint8([[[[0], [255]]]]), -1.0, 1.0))
    yield Row("QuantizedInstanceNorm", [pair, *BYTE], (np.uint8([[[[8], [12]]]]), *HALVES), **given)


def simulating():
    # In 2 bits, [-0.9, 2.1] moves to [-1, 2], so that zero has a code.
    x, rounded, bits = F([-3, -0.6, 0.4, 0.5, 2.05]), F([-1, -1, 0, 1, 2]), {"num_bits": 2}
    dy, inside, limits = rand(5), F([0, 1, 1, 1, 0]), {"min": -0.9, "max": 2.1, **bits}
    yield Row("FakeQuantWithMinMaxArgs", [x], rounded, **limits, **THROUGH)
    yield Row("FakeQuantWithMinMaxArgs", [x], Error("from 2 to 16"), num_bits=1)
    yield Row("FakeQuantWithMinMaxVars", [x, -0.9, 2.1], rounded, **bits, **THROUGH)
    yield Row("FakeQuantWithMinMaxVars", [x, -1.0, 1.0], np.clip(rounded, -1, 1), narrow_range=True, **bits, **THROUGH)
    yield Row("FakeQuantWithMinMaxArgsGradient", [dy, x], dy * inside, **limits, gradient_of=[0])
    yield Row(
        "FakeQuantWithMinMaxVarsGradient", [dy, x, -0.9, 2.1], (dy * inside, dy[0], dy[4]), **bits, gradient_of=[0]
    )
    # The second channel's range has not been learnt yet.
    both, ranges = np.stack([x, x], 1), [[-0.9, 0.0], [2.1, 0.0]]
    yield Row("FakeQuantWithMinMaxVarsPerChannel", [both, *ranges], np.stack([rounded, 0 * x], 1), **bits, **THROUGH)
    grads = np.stack([dy * inside, dy], 1), F([dy[0], 0]), F([dy[4], 0])
    inputs = [np.stack([dy, dy], 1), both, *ranges]
    yield Row("FakeQuantWithMinMaxVarsPerChannelGradient", inputs, grads, **bits, gradient_of=[0])

    x, given = F([-9, -2.5, 0.5, 1.5, 7]), {"num_bits": 3, "range_given": True, **THROUGH}
    to_even, unlike = F([-4, -2, 0, 2, 3]), "it takes this op only in old graphs"
    yield Row("QuantizeAndDequantize", [x], to_even, input_min=-1.0, input_max=3.0, unlike_tf=unlike, **given)
    yield Row("QuantizeAndDequantizeV3", [x, -1.0, 3.0, 3], to_even, **THROUGH)
    yield Row("QuantizeAndDequantizeV3", [x, -1.0, 3.0, 0], Error("from 1 to 61"))
    for op in ["QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"]:
        yield Row(op, [x, -1.0, 3.0], F([-4, -2, 1, 2, 3]), round_mode="HALF_UP", **given)
        yield Row(
            op, [F([[1.2, 3], [2.4, 6]]), F([0, 0]), F([0, 0])], F([[1, 3], [2, 6]]), num_bits=3, axis=0, **THROUGH
        )
        yield Row(op, [x, 1.0, 0.0], Error("is above 'input_max'"), range_given=True)
    grads = dy * F([0, 0, 1, 1, 0]), 0.0, 0.0
    yield Row("QuantizeAndDequantizeV4Grad", [dy, x, -1.0, 3.0], grads, gradient_of=[0])


def rows():
    return [*moving(), *converting(), *layers(), *simulating()]
