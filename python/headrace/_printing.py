"""Nodes that print."""

import sys
from collections.abc import Sequence
from typing import Any

from headrace import _nest
from headrace._build import is_tensor, node, op
from headrace._scopes import name_scope
from headrace._tensor import Operation, Tensor, TensorLike


def Print(
    input_: TensorLike,
    data: Sequence[TensorLike],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Passes `input_` on, and writes the first elements of each of `data` to stderr."""
    return op("Print", input_, data, message=message, first_n=first_n, summarize=summarize, name=name)


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Operation:
    """An operation that writes its inputs to stderr or stdout. Tensors may be nested in lists and mappings."""
    if output_stream not in (None, sys.stdout, sys.stderr):
        raise ValueError(f"output_stream must be sys.stdout or sys.stderr, not {output_stream!r}")
    tensors = list(filter(is_tensor, _nest.flatten(inputs, [])))
    marked = _nest.pack(inputs, (_Gap() if is_tensor(leaf) else leaf for leaf in _nest.flatten(inputs, [])))
    with name_scope(name, "PrintV2", tensors) as scope:
        template = sep.join(map(str, marked))
        if template == repr(_Gap()) and tensors[0].dtype == "string" and tensors[0].shape.ndims == 0:
            text = tensors[0]  # a lone string is shown without quotes
        else:
            text = op("StringFormat", tensors, template=template, placeholder=repr(_Gap()), summarize=summarize)
        return node(
            "PrintV2", text, output_stream="stdout" if output_stream is sys.stdout else None, end=end, name=scope
        )


class _Gap:
    def __repr__(self) -> str:
        return "{tensor}"
