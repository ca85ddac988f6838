"""`tensorflow.python.framework.function`."""

import functools
import types
from collections.abc import Callable
from typing import Any

import headrace as tf

__all__ = ["Defun"]

_Function = Callable[..., Any]


class Defun:
    """Decorates a function of tensors, whose nodes are built afresh at each call. Its gradient may be given.

    `grad_func` takes the inputs and then the gradients of the outputs. `python_grad_func` takes, in place of the
    inputs, an object that has `inputs` and `outputs`. The other keywords concern compiling, and have no effect.
    """

    def __init__(
        self,
        *input_types: Any,
        grad_func: _Function | None = None,
        python_grad_func: _Function | None = None,
        **_options: Any,
    ) -> None:
        self._types = input_types
        self._gradient: Any = python_grad_func or (grad_func and (lambda call, *grads: grad_func(*call.inputs, *grads)))

    def __call__(self, func: _Function) -> _Function:
        @tf.custom_gradient
        def with_gradient(*inputs: tf.Tensor) -> tuple[Any, _Function]:
            outputs = func(*inputs)
            call = types.SimpleNamespace(inputs=inputs, outputs=tf.nest.flatten(outputs))
            return outputs, lambda *grads: self._gradient(call, *grads)

        @functools.wraps(func)
        def call(*args: Any, name: str | None = None) -> Any:
            with tf.name_scope(name, "function", args):
                dtypes = self._types or [None] * len(args)
                inputs = [tf.convert_to_tensor(arg, dtype) for arg, dtype in zip(args, dtypes, strict=True)]
                return (with_gradient if self._gradient else func)(*inputs)

        return call
