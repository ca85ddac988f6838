"""Convolutions, pools, norms, losses and resizing. TensorFlow's CPU kernels mostly want the channels last."""

import numpy as np

from tests.peers.differential import (
    FLOATS,
    close,
    draws,
    exactly,
    has_empty,
    has_nan,
    in_float32,
    known,
    not_finite,
    spoiled,
)


class Window:
    """A window, its attrs, and the shapes of what goes in and comes out."""

    def __init__(self, d, *, dilated=False, explicit=False, square_strides=False):
        rank = 3 if "3D" in d.name else 2
        self.batch, self.channels = d.pick([1, 1, 1, 2, 2, 2, 3, 3, 3, 0]), d.pick([1, 2, 3, 4, 9, 17])
        self.sizes, strides = d.ints(rank, 1, 3), d.ints(rank, 1, 3)
        strides = strides[:1] * rank if square_strides else strides
        self.rates = [1, *d.ints(rank, 1, 2 if dilated and d.chance(0.4) else 1), 1]
        spans = (np.array(self.sizes) - 1) * self.rates[1:-1] + 1
        padding = d.pick(["SAME", "VALID", "EXPLICIT"][: 2 + explicit])
        inner = np.array(d.ints(rank, 1, 7)) if padding == "SAME" else spans + d.ints(rank, 0, 5)
        margins = np.array([d.ints(2, 0, span - 1 if padding == "EXPLICIT" else 0) for span in spans])
        self.attrs = {"strides": [1, *strides, 1], "padding": padding}
        if not d.name.endswith(("WithArgmax", "Patches")):
            self.attrs["data_format"] = None
        if padding == "EXPLICIT":
            self.attrs["explicit_paddings"] = [0, 0, *margins.ravel().tolist(), 0, 0]
        self.input = [self.batch, *inner, self.channels]
        self.places = (inner - 1 if padding == "SAME" else inner + margins.sum(1) - spans) // strides + 1

    def output(self, channels):
        return [self.batch, *self.places, channels]


@draws("Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv3D Conv3DBackpropFilterV2", compare=close(4))
@draws("Conv3DBackpropInputV2 DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter", compare=close(4))
@draws("DepthwiseConv2dNativeBackpropInput", compare=close(4))
def convolution(d):
    dtype, depthwise = d.dtype(), d.name.startswith("Depthwise")
    w = Window(d, dilated=d.name == "Conv2D", explicit="3D" not in d.name, square_strides=depthwise)
    filters = d.pick([1, 2, 3] if depthwise else [1, 2, 5, 18])
    shape = [*w.sizes, w.channels, filters]
    if d.name == "Conv2D" and d.chance(0.3):
        groups = d.int(2, 3)
        w.input[-1], shape[-1] = w.channels * groups, filters * groups
    inputs = d.named(
        input=d.tensor(dtype, w.input, -2, 2),
        filter=d.tensor(dtype, shape, -2, 2),
        out_backprop=d.tensor(dtype, w.output(filters * w.channels if depthwise else filters), -2, 2),
        input_sizes=w.input[1:3] if d.name == "Conv2DBackpropInput" and d.chance(0.2) else w.input,
        filter_sizes=shape,
    )
    return d.op(d.name, *inputs, dilations=w.rates, **w.attrs)


@draws("MaxPool MaxPool3D MaxPoolV2 MaxPoolWithArgmax", compare=exactly)
@draws("AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad", compare=close(2))
@draws("MaxPool3DGrad MaxPool3DGradGrad MaxPoolGrad MaxPoolGradGrad MaxPoolGradGradV2 MaxPoolGradV2", compare=close(2))
def pool(d):
    dtype = d.dtype(op="MaxPool" if d.name.startswith("MaxPoolGrad") else None)
    w = Window(d, explicit=d.name in ("MaxPool", "MaxPoolGrad"))
    attrs = w.attrs | {"ksize": [1, *w.sizes, 1]}
    x = d.tensor(dtype, w.input, special=False if "Grad" in d.name else None)
    forward = (
        d.name.startswith("Max") and "Grad" in d.name and d.op("MaxPool3D" if "3D" in d.name else "MaxPool", x, **attrs)
    )
    gradient = d.tensor(dtype, w.input if "GradGrad" in d.name else w.output(w.channels), special=False)
    window = {name: attrs.pop(name) for name in ("ksize", "strides") if d.name.endswith("V2")}
    inputs = d.named(
        input=x, value=x, orig_input=x, orig_output=forward, orig_input_shape=w.input, grad=gradient, **window
    )
    return d.op(d.name, *inputs, **attrs)


@draws("MaxPoolGradWithArgmax", compare=close(2))
def unpool(d):
    dtype, w = d.dtype(), Window(d)
    attrs = w.attrs | {"ksize": [1, *w.sizes, 1], "include_batch_in_index": d.chance()}
    x = d.tensor(dtype, w.input, special=False)
    found = d.op("MaxPoolWithArgmax", x, **attrs)[1]
    return d.op(d.name, x, d.tensor(dtype, w.output(w.channels), special=False), found, **attrs)


@draws("MaxPool", compare=exactly)
def pool_of_channels(d):
    size, shape = d.int(1, 3), d.shape(4)
    window = [1, 1, 1, size]
    x = d.tensor(d.dtype(), np.multiply(shape, window), special=False)
    return d.op("MaxPool", x, ksize=window, strides=window, padding=d.pick(["SAME", "VALID"]), data_format=None)


@draws("ExtractImagePatches", compare=exactly)
def patches(d):
    w = Window(d, dilated=True)
    return d.op(d.name, d.tensor(d.dtype(), w.input), ksizes=[1, *w.sizes, 1], rates=w.rates, **w.attrs)


@draws("BiasAdd BiasAddGrad BiasAddV1", compare=close(8))
def bias(d):
    dtype, shape = d.dtype(), d.shape(min_rank=2)
    attrs = {} if d.name == "BiasAddV1" else {"data_format": d.pick(["NHWC", "NCHW"])}
    x, offsets = d.tensor(dtype, shape), d.tensor(dtype, [shape[1 if "NCHW" in attrs.values() else -1]])
    return d.op(d.name, *d.named(value=x, out_backprop=x, bias=offsets), **attrs)


def norm_inputs(d, channels_first):
    dtype, shape = d.dtype(), d.shape(d.pick([4, 4, 5]) if d.name.endswith("V3") else 4)
    channels = [shape[1 if channels_first else -1]]
    vectors = [d.tensor("float32", channels, 0.5, 2) for _ in range(4)]
    layout = ["NHWC", "NCHW", "NDHWC", "NCDHW"][channels_first + 2 * (len(shape) == 5)]
    attrs = {"data_format": layout, "epsilon": d.pick([None, 0.01]), "is_training": d.chance()}
    return d.tensor(dtype, shape, special=False), d.tensor(dtype, shape, special=False), vectors, attrs


@draws("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", compare=close(10))
def batch_norm(d):
    x, _, vectors, attrs = norm_inputs(d, d.chance())
    factor = d.pick([None, 1.0, 0.25])
    if attrs["is_training"] and factor != 0.25 and d.chance():
        vectors[2:] = [[], []]
    node = d.op(d.name, x, *vectors, exponential_avg_factor=factor, **attrs)
    return node.outputs()[: 5 if attrs["is_training"] and x.size else 3]  # TensorFlow leaves the others unset


@draws("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", compare=close(10))
def batch_norm_gradient(d):
    dy, x, vectors, attrs = norm_inputs(d, False)
    return d.op(d.name, dy, x, *vectors[: 3 + d.name.endswith("V3")], **attrs).outputs()[:3]


@draws("BatchNormWithGlobalNormalization", compare=close(4))
def old_batch_norm(d):
    dtype, shape = d.dtype(), d.shape(4)
    vectors = [d.tensor(dtype, shape[-1:], 0.5, 2) for _ in range(4)]
    return d.op(d.name, d.tensor(dtype, shape), *vectors, variance_epsilon=d.float(0, 0.1))


@draws("LRN LRNGrad", compare=close(4))
def local_response(d):
    dtype, shape = d.dtype(), d.shape(4)
    attrs = {"depth_radius": d.pick([None, 0, 1, 2]), "bias": d.pick([None, 2.0]), "alpha": d.pick([None, 0.1])}
    attrs["beta"] = d.pick([None, 0.75, 1.0])
    x = d.tensor(dtype, shape, special=False)
    y = d.op("LRN", x, **attrs)
    return y if d.name == "LRN" else d.op("LRNGrad", d.tensor(dtype, shape, special=False), x, y, **attrs)


@draws("LogSoftmax Softmax", compare=close(2))
def softmax(d):
    return d.op(d.name, d.tensor(d.dtype(), d.shape(min_rank=1), *d.pick([(), (), (-90, 90)])))


@draws("SoftmaxCrossEntropyWithLogits", compare=close(2))
def cross_entropy(d):
    dtype, shape = d.dtype(), d.shape(2)
    shapes = d.pick([[shape, shape], [shape, d.broadcastable(shape)], [d.broadcastable(shape), shape]])
    return d.op(d.name, d.tensor(dtype, shapes[0]), d.tensor(dtype, shapes[1], 0, 1))


@draws("SparseSoftmaxCrossEntropyWithLogits", compare=close(2))
def sparse_cross_entropy(d):
    x = d.tensor(d.dtype(), d.shape(2))
    return d.op(d.name, x, d.indices([len(x)], x.shape[1]))


@draws("ResizeArea ResizeBicubic ResizeBicubicGrad ResizeBilinear ResizeBilinearGrad", compare=in_float32(4))
@draws("ResizeNearestNeighbor ResizeNearestNeighborGrad", compare=in_float32(4))
def resize(d):
    dtype = d.dtype(among=FLOATS) if d.name.endswith("Grad") else d.dtype()
    shape, size = [d.size(), *d.shape(3, empty=False)], d.ints(2, 1, 12)
    attrs = {"align_corners": (aligned := d.chance())}
    if d.name != "ResizeArea":
        attrs["half_pixel_centers"] = d.chance(0.1 if aligned else 0.5)
    x = d.tensor(dtype, shape, special=False)
    resized = d.tensor("float32", [shape[0], *size, shape[3]], special=False)
    inputs = d.named(images=x, size=size, original_image=x, grads=x if "Nearest" in d.name else resized)
    return d.op(d.name, *inputs, **attrs)


def skips_pixels(case):
    """With SAME, the windows end two pixels or more before the input does."""
    x = case["orig_input" if "Grad" in case.op else "input"]
    window = case["filter"].shape if case.op == "Conv3D" else case["ksize"][1:]
    spans = zip(x.shape[1:4], window, case["strides"][1:], strict=False)
    return case["padding"] == "SAME" and any((size - 1) % stride + 1 - reach >= 2 for size, reach, stride in spans)


def has_ties(case):
    x = case["orig_input"].astype(np.float64)
    return x.size > 0 and np.diff(np.sort(x.ravel())).min(initial=1) < 1e-5


known(
    "AvgPool3D Conv3D MaxPool3D MaxPool3DGrad MaxPool3DGradGrad",
    "TensorFlow pads by a negative amount",
    when=skips_pixels,
)
known("AvgPool3D", "TensorFlow counts the padding by its value, which an infinity upsets", when=not_finite)
known("MaxPool MaxPool3D MaxPoolWithArgmax", "whether TensorFlow keeps a NaN depends on its place", when=has_nan)
known("MaxPool3DGrad", "TensorFlow gives the gradient to every element near the maximum", when=has_ties)
known(
    "MaxPool3DGrad MaxPool3DGradGrad MaxPoolGradGrad MaxPoolGradGradV2",
    "TensorFlow reads the maxima of another window",
    when=spoiled("strides", "ksize", "orig_input"),
)
known(
    "MaxPool3DGradGrad MaxPoolGradWithArgmax MaxPoolWithArgmax",
    "an empty batch can be pooled",
    theirs="empty tensor|must not be empty",
)
known(
    "MaxPoolV2", "TensorFlow's kernel ignores a stride over the channels", ours="with 1 for the batch and the channels"
)
known(
    "AvgPool AvgPool3D Conv2D Conv3D DepthwiseConv2dNative ExtractImagePatches MaxPool MaxPool3D MaxPoolV2",
    "TensorFlow's kernel gives an empty result, and only its shape function refuses",
    theirs="Negative dimension size",
)
known("AvgPool3DGrad AvgPoolGrad", "TensorFlow does not check", ours="but 'grad' has shape")
known("Conv2DBackpropFilter", "TensorFlow does not check", ours="the window has the size")
known("DepthwiseConv2dNative", "the strides may differ", theirs="equal length strides")
known(
    "DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput",
    "TensorFlow's kernels ignore the dilations",
    when=spoiled("dilations"),
)
known("DepthwiseConv2dNativeBackpropFilter", "TensorFlow leaves the result of an empty batch unset", when=has_empty)
known("BiasAdd BiasAddGrad", "a matrix has its channels first too", theirs="must be at least rank 3")
known("BatchNormWithGlobalNormalization", "TensorFlow divides by the channels", when=has_empty, theirs="SIGFPE")
NORMS = "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"
known(NORMS, "we go by the image's own rank", theirs="must be rank [45] but is rank [45]")
known(NORMS, "training does not read the old statistics", theirs="estimated_(mean|variance) must be 1-dim")
known("FusedBatchNormGradV3", "TensorFlow loses an axis of an empty volume", when=has_empty)
known("ResizeBicubicGrad ResizeBilinearGrad", "TensorFlow does not check", ours="do not belong to images")
known("ResizeNearestNeighborGrad", "TensorFlow does not check", ours="cannot both be set|cannot resize")
known("MaxPoolGradWithArgmax", "TensorFlow does not check", ours="with 1 for the batch and the channels")
