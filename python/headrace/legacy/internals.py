"""What programs take from `tensorflow.python` that `tf` itself does not have."""

from collections.abc import Callable, Iterable
from typing import Any

import headrace as tf

__all__ = [
    "LayerRNNCell", "ResourceVariable", "as_dimension", "as_shape", "assert_like_rnncell", "constant_value",
    "convert_n_to_tensor", "deprecated", "deprecated_args", "get_name_scope", "scalar", "smart_cond",
    "smart_constant_value", "unknown_shape", "vector", "with_dependencies",
]  # fmt: skip

as_dimension, as_shape = tf.Dimension, tf.TensorShape
constant_value = smart_constant_value = tf.get_static_value
LayerRNNCell = tf.nn.rnn_cell.RNNCell  # which may also make its variables in `build`
_WEIGHTS_VARIABLE_NAME, _BIAS_VARIABLE_NAME = "kernel", "bias"


class _ByHandle(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, tf.Variable) and hasattr(instance, "handle")

    def __call__(cls, *args: Any, **kwargs: Any) -> tf.Variable:
        kwargs["use_resource"] = True
        return tf.Variable(*args, **kwargs)


class ResourceVariable(metaclass=_ByHandle):
    """Makes a Variable with `use_resource=True`, and has all such for its instances."""


def scalar() -> tf.TensorShape:
    return tf.TensorShape([])


def vector(length: int | None) -> tf.TensorShape:
    return tf.TensorShape([length])


def unknown_shape(rank: int | None = None, ndims: int | None = None) -> tf.TensorShape:
    rank = ndims if rank is None else rank
    return tf.TensorShape(None if rank is None else [None] * rank)


def get_name_scope() -> str:
    return tf.get_default_graph().get_name_scope()


def convert_n_to_tensor(values: Iterable[Any], dtype: Any = None, name: str | None = None) -> list[tf.Tensor]:
    return [tf.convert_to_tensor(value, dtype, name and f"{name}_{place}") for place, value in enumerate(values)]


def with_dependencies(dependencies: Iterable[Any], output_tensor: Any, name: str | None = None) -> Any:
    return tf.tuple([output_tensor], name or "control_dependency", dependencies)[0]


def smart_cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str | None = None) -> Any:
    """As `tf.cond`, but builds one branch alone if the condition is known."""
    known = tf.get_static_value(pred)
    return tf.cond(pred, true_fn, false_fn, name=name) if known is None else true_fn() if known else false_fn()


def deprecated(*_args: Any, **_kwargs: Any) -> Callable[[Any], Any]:
    """A decorator that changes nothing: there is no later release to warn of."""
    return lambda function: function


deprecated_args = deprecated


def _like_rnncell(cell: Any) -> bool:
    return {"state_size", "output_size", "zero_state", "__call__"} <= set(dir(cell))


def assert_like_rnncell(cell_name: str, cell: Any) -> None:
    if not _like_rnncell(cell):
        raise TypeError(f"The argument '{cell_name}' ({cell!r}) is not an RNNCell")


def _zero_state_tensors(state_size: Any, batch_size: Any, dtype: Any) -> Any:
    return tf.nest.map_structure(lambda size: tf.zeros([batch_size, *map(int, as_shape(size))], dtype), state_size)


def _linear(
    args: Any, output_size: int, bias: bool, bias_initializer: Any = None, kernel_initializer: Any = None
) -> tf.Tensor:
    """An affine map of matrices side by side, with the variables `kernel` and `bias` of the present scope."""
    parts = tf.nest.flatten(args)
    if not parts or any(part.shape.rank != 2 or part.shape[1].value is None for part in parts):
        raise ValueError(f"A linear map needs matrices of known widths, not {parts}")
    joined = parts[0] if len(parts) == 1 else tf.concat(parts, 1)
    kernel = tf.get_variable(_WEIGHTS_VARIABLE_NAME, [joined.shape[1], output_size], joined.dtype, kernel_initializer)
    product = tf.matmul(joined, kernel)
    if not bias:
        return product
    initializer = bias_initializer or tf.zeros_initializer()
    return tf.nn.bias_add(product, tf.get_variable(_BIAS_VARIABLE_NAME, [output_size], joined.dtype, initializer))
