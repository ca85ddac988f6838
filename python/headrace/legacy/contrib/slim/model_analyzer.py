"""Counting a model's variables."""

from collections.abc import Iterable
from typing import Any

import headrace as tf

__all__ = ["analyze_vars", "tensor_description"]


def tensor_description(var: Any) -> str:
    return f"({var.dtype.name} {'x'.join(map(str, var.shape))})"


def analyze_vars(variables: Iterable[tf.Variable], print_info: bool = False) -> tuple[int, int]:
    """Their elements and their bytes, in total. With `print_info`, it also prints a line for each."""
    lines, total_size, total_bytes = ["Variables: name (type shape) [size]"], 0, 0
    for variable in variables:
        size = variable.shape.num_elements() or 0
        lines.append(f"{variable.name} {tensor_description(variable)} [{size}, bytes: {size * variable.dtype.size}]")
        total_size, total_bytes = total_size + size, total_bytes + size * variable.dtype.size
    if print_info:
        print(*lines, f"Total size of variables: {total_size}", f"Total bytes of variables: {total_bytes}", sep="\n")
    return total_size, total_bytes
