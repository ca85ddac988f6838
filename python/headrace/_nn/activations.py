"""Activations, softmax and biases."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import either
from headrace._build import convert_to_tensor, op
from headrace._nn.arguments import channels_first
from headrace._scopes import name_scope
from headrace._tensor import Symbolic, Tensor, TensorLike


def relu(features: TensorLike, name: str | None = None) -> Tensor:
    return op("Relu", features, name=name)


def relu6(features: TensorLike, name: str | None = None) -> Tensor:
    return op("Relu6", features, name=name)


def elu(features: TensorLike, name: str | None = None) -> Tensor:
    return op("Elu", features, name=name)


def selu(features: TensorLike, name: str | None = None) -> Tensor:
    return op("Selu", features, name=name)


def leaky_relu(features: TensorLike, alpha: TensorLike = 0.2, name: str | None = None) -> Tensor:
    with name_scope(name, "LeakyRelu", [features, alpha]) as scope:
        x = convert_to_tensor(features, name="features")
        if x.dtype.is_integer:
            x = op("Cast", x, DstT=_dtypes.float32)
        if isinstance(alpha, Symbolic):
            return op("SelectV2", x > 0, x, x * alpha, name=scope)
        return op("LeakyRelu", x, alpha=float(alpha), name=scope)


def crelu(features: TensorLike, name: str | None = None, axis: TensorLike = -1) -> Tensor:
    """The positive parts and then the negative parts, joined along `axis`."""
    with name_scope(name, "CRelu", [features]) as scope:
        x = convert_to_tensor(features, name="features")
        return relu(op("ConcatV2", [x, -x], axis, name=scope))


def swish(features: TensorLike, beta: TensorLike = 1.0) -> Tensor:
    x = convert_to_tensor(features, name="features")
    if isinstance(beta, Symbolic):
        return x * op("Sigmoid", x * op("Cast", beta, DstT=x.dtype))
    return x * op("Sigmoid", x if beta == 1 else x * beta)


def _softmax(op_type: str, logits: TensorLike, axis: Any, name: str | None) -> Tensor:
    with name_scope(name, op_type, [logits]) as scope:
        x = convert_to_tensor(logits, name="logits")
        if axis is None or (not isinstance(axis, Symbolic) and axis + 1 in (0, x.shape.rank)):
            return op(op_type, x, name=scope)
        shifted = x - op("StopGradient", op("Max", x, axis, keep_dims=True))
        powers = op("Exp", shifted)
        total = op("Sum", powers, axis, keep_dims=True)
        if op_type == "Softmax":
            result = op("RealDiv", powers, total, name=scope)
        else:
            result = op("Sub", shifted, op("Log", total), name=scope)
        result.set_shape(x.shape)
        return result


def softmax(logits: TensorLike, axis: TensorLike = None, name: str | None = None, dim: TensorLike = None) -> Tensor:
    return _softmax("Softmax", logits, either(axis=axis, dim=dim), name)


def log_softmax(logits: TensorLike, axis: TensorLike = None, name: str | None = None, dim: TensorLike = None) -> Tensor:
    return _softmax("LogSoftmax", logits, either(axis=axis, dim=dim), name)


def bias_add(value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None) -> Tensor:
    if data_format is not None and not (data_format.startswith("N") and "C" in (data_format[1:2], data_format[-1])):
        raise ValueError(f"data_format must be of the form 'N...C' or 'NC...', but is {data_format!r}")
    return op("BiasAdd", value, bias, data_format="NCHW" if channels_first(data_format) else "NHWC", name=name)


def xw_plus_b(x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        return bias_add(op("MatMul", x, weights), biases, name=scope)


def relu_layer(x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "relu_layer", [x, weights, biases]) as scope:
        return relu(bias_add(op("MatMul", x, weights), biases), scope)
