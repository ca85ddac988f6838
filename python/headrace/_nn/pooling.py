"""Pooling."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace._arrays.arguments import either
from headrace._build import convert_to_tensor, node, op
from headrace._nn.arguments import as_row, window_attrs
from headrace._nn.dilation import with_space_to_batch
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def _pool(
    op_type: str,
    axes: int | None,
    x: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None,
    name: str | None,
) -> Tensor:
    """If `axes` is None, the input or the format says how many spatial axes there are."""
    with name_scope(name, op_type, [x]) as scope:
        x = convert_to_tensor(x, name="input")
        axes = axes or (x.shape.rank or len(data_format or "")) - 2
        if axes not in (1, 2, 3):
            raise ValueError(f"The input of a pool must have rank 3, 4 or 5, but has shape {x.shape}")
        attrs = window_attrs(axes, padding, data_format, ksize=ksize, strides=strides)
        if axes == 1:
            return as_row(x, data_format, lambda row: op(op_type, row, name=scope, **attrs))
        return op(op_type + "3D" * (axes == 3), x, name=scope, **attrs)


def max_pool(
    value: TensorLike = None,
    ksize: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    return _pool("MaxPool", 2, either(input=input, value=value), ksize, strides, padding, data_format, name)


def max_pool1d(
    input: TensorLike, ksize: Any, strides: Any, padding: Any, data_format: str | None = "NWC", name: str | None = None
) -> Tensor:
    return _pool("MaxPool", 1, input, ksize, strides, padding, data_format, name or "MaxPool1d")


def max_pool3d(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    return _pool("MaxPool", 3, input, ksize, strides, padding, data_format, name or "MaxPool3D")


def max_pool_v2(
    input: TensorLike, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    return _pool("MaxPool", None, input, ksize, strides, padding, data_format, name)


def avg_pool(
    value: TensorLike = None,
    ksize: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    return _pool("AvgPool", 2, either(input=input, value=value), ksize, strides, padding, data_format, name)


def avg_pool1d(
    input: TensorLike, ksize: Any, strides: Any, padding: Any, data_format: str | None = "NWC", name: str | None = None
) -> Tensor:
    return _pool("AvgPool", 1, input, ksize, strides, padding, data_format, name or "AvgPool1D")


def avg_pool3d(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    return _pool("AvgPool", 3, input, ksize, strides, padding, data_format, name or "AvgPool3D")


def avg_pool_v2(
    input: TensorLike, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    return _pool("AvgPool", None, input, ksize, strides, padding, data_format, name)


def max_pool2d(
    input: TensorLike, ksize: Any, strides: Any, padding: Any, data_format: str | None = "NHWC", name: str | None = None
) -> Tensor:
    return max_pool(input, ksize, strides, padding, data_format, name or "MaxPool2d")


class _WithArgmax(NamedTuple):
    output: Tensor
    argmax: Tensor


def max_pool_with_argmax(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    Targmax: Any = None,
    name: str | None = None,
    output_dtype: Any = None,
    include_batch_in_index: bool = False,
) -> _WithArgmax:
    """Also gives the place of each maximum in the flattened image, or in the flattened batch."""
    if data_format != "NHWC":
        raise ValueError(f"data_format must be 'NHWC', but is {data_format!r}")
    attrs = window_attrs(2, padding, None, ksize=ksize, strides=strides)
    del attrs["data_format"]
    attrs |= {"Targmax": either(output_dtype=output_dtype, Targmax=Targmax)}
    attrs |= {"include_batch_in_index": include_batch_in_index}
    return _WithArgmax(*node("MaxPoolWithArgmax", input, name=name, **attrs).outputs)


def pool(
    input: TensorLike,
    window_shape: Sequence[int],
    pooling_type: str,
    padding: Any,
    dilation_rate: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """`pooling_type` is "MAX" or "AVG". The lists have one number for each spatial axis."""
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f"pooling_type must be 'MAX' or 'AVG', but is {pooling_type!r}")
    rates = either(dilations=dilations, dilation_rate=dilation_rate)
    rates = [1] * len(window_shape) if rates is None else rates
    if len(rates) != len(window_shape):
        raise ValueError(f"dilation_rate is {rates}, but must be as long as the window's shape, {window_shape}")
    if max(rates) > 1 and (padding == "SAME" or (strides is not None and max(strides) > 1)):
        raise ValueError("A dilated pool can have neither SAME padding nor strides above 1")
    with name_scope(name, f"{pooling_type.lower()}_pool", [input]) as scope:

        def apply(x: Tensor, axes: int, margins: Any) -> Tensor:
            return _pool(f"{pooling_type.title()}Pool", axes, x, window_shape, strides, margins, data_format, scope)

        return with_space_to_batch(input, rates, padding, apply, data_format=data_format)
