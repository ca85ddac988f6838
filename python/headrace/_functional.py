"""Loops over the first axis of tensors."""

from collections.abc import Callable, Sequence
from typing import Any

from headrace import _nest
from headrace._build import convert_to_tensor, op
from headrace._control_flow import while_loop
from headrace._scopes import name_scope
from headrace._shapes import TensorShape
from headrace._tensor import Tensor
from headrace._tensor_array import TensorArray

__all__ = ["foldl", "foldr", "map_fn", "scan"]


class _Rows:
    """A structure of tensors, read one row at a time. A list of numbers is one tensor."""

    def __init__(self, elems: Any) -> None:
        plain = isinstance(elems, list) and all(isinstance(item, int | float) for item in _nest.leaves_of(elems))
        self.structure = _nest.map_structure(convert_to_tensor, convert_to_tensor(elems) if plain else elems)
        tensors: list[Tensor] = _nest.leaves_of(self.structure)
        self.length = tensors[0].shape.with_rank_at_least(1)[0]
        for tensor in tensors[1:]:
            self.length = self.length.merge_with(tensor.shape.with_rank_at_least(1)[0])
        self.count: Any = op("Shape", tensors[0])[0] if self.length.value is None else self.length.value
        self._arrays = [TensorArray(tensor.dtype, self.count).unstack(tensor) for tensor in tensors]

    def __getitem__(self, index: Any) -> Any:
        return _nest.pack_sequence_as(self.structure, [array.read(index) for array in self._arrays])

    def stacked(self, arrays: Sequence[TensorArray]) -> list[Tensor]:
        """Of arrays with an item for each row."""
        tensors = [array.stack() for array in arrays]
        for tensor in tensors if self.length.name else ():
            tensor.set_shape(TensorShape([self.length]).concatenate(tensor.shape[1:]))
        return tensors


def _write(arrays: Sequence[TensorArray], index: Any, values: Any) -> list[TensorArray]:
    return [array.write(index, value) for array, value in zip(arrays, _nest.leaves_of(values), strict=True)]


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,  # noqa: ARG001
    back_prop: bool = True,
    swap_memory: bool = False,  # noqa: ARG001
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Stacks what `fn` gives for each row. `dtype` has the structure and types of that, if they are not the row's."""
    with name_scope(name, "map", _nest.leaves_of(elems)):
        rows = _Rows(elems)
        dtypes = dtype if fn_output_signature is None else fn_output_signature
        if dtypes is None:
            dtypes = _nest.map_structure(lambda tensor: tensor.dtype, rows.structure)

        def step(i: Tensor, arrays: list[TensorArray]) -> tuple[Tensor, list[TensorArray]]:
            result = fn(rows[i])
            _nest.assert_same_structure(dtypes, result, check_types=False)
            return i + 1, _write(arrays, i, result)

        empty = [TensorArray(each, rows.count, infer_shape=infer_shape) for each in _nest.leaves_of(dtypes)]
        _, arrays = while_loop(lambda i, _: i < rows.count, step, (0, empty), back_prop=back_prop)
        return _nest.pack_sequence_as(dtypes, rows.stacked(arrays))


def _accumulate(
    fn: Callable[[Any, Any], Any], rows: _Rows, initializer: Any, *, back_prop: bool, reverse: bool, keep: bool
) -> tuple[Any, list[TensorArray]]:
    """The last value, and with `keep` an array of all the values for each of its leaves."""

    def place(i: Any) -> Any:
        return rows.count - 1 - i if reverse else i

    def step(i: Tensor, total: Any, arrays: list[TensorArray]) -> tuple[Tensor, Any, list[TensorArray]]:
        total = fn(total, rows[place(i)])
        return i + 1, total, _write(arrays, place(i), total) if keep else []

    first = rows[place(0)] if initializer is None else _nest.map_structure(convert_to_tensor, initializer)
    arrays = [TensorArray(leaf.dtype, rows.count, element_shape=leaf.shape) for leaf in _nest.leaves_of(first) if keep]
    if keep and initializer is None:
        arrays = _write(arrays, place(0), first)
    start = (int(initializer is None), first, arrays)
    _, last, arrays = while_loop(lambda i, *_: i < rows.count, step, start, back_prop=back_prop)
    return last, arrays


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,  # noqa: ARG001
    back_prop: bool = True,
    swap_memory: bool = False,  # noqa: ARG001
    infer_shape: bool = True,  # noqa: ARG001 - the total keeps its shape
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stacks each `total = fn(total, row)`. Without an initializer, the first total is the first row."""
    with name_scope(name, "scan", _nest.leaves_of(elems)):
        rows = _Rows(elems)
        last, arrays = _accumulate(fn, rows, initializer, back_prop=back_prop, reverse=reverse, keep=True)
        return _nest.pack_sequence_as(last, rows.stacked(arrays))


def _fold(default_name: str, reverse: bool) -> Callable[..., Any]:
    def fold(
        fn: Callable[[Any, Any], Any],
        elems: Any,
        initializer: Any = None,
        parallel_iterations: int = 10,  # noqa: ARG001
        back_prop: bool = True,
        swap_memory: bool = False,  # noqa: ARG001
        name: str | None = None,
    ) -> Any:
        """The last of what `scan` would stack."""
        with name_scope(name, default_name, _nest.leaves_of(elems)):
            return _accumulate(fn, _Rows(elems), initializer, back_prop=back_prop, reverse=reverse, keep=False)[0]

    return fold


foldl = _fold("foldl", reverse=False)
foldr = _fold("foldr", reverse=True)
