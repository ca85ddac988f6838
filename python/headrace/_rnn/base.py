"""The base classes of recurrent cells."""

from collections.abc import Callable
from typing import Any

from headrace import _dtypes, _nest
from headrace._arrays.sizes import size_along
from headrace._build import constant, convert_to_tensor, op
from headrace._layers.base import Layer
from headrace._scopes import name_scope
from headrace._shapes import TensorShape
from headrace._tensor import Symbolic, Tensor, TensorLike
from headrace._variables.scope import VariableScope, get_variable_scope, variable_scope


def batch_shape(batch_size: TensorLike, size: Any) -> Tensor:
    """The shape of a batch of items. `size` is a number, a TensorShape or a tensor."""

    def vector(sizes: Any) -> Tensor:
        if isinstance(sizes, Symbolic):
            return op("Reshape", sizes if sizes.dtype == _dtypes.int32 else op("Cast", sizes, DstT=_dtypes.int32), [-1])
        return convert_to_tensor(TensorShape(sizes), _dtypes.int32)

    return op("ConcatV2", [vector(batch_size), vector(size)], 0, name="concat")


def zeros_for(sizes: Any, batch_size: TensorLike, dtype: Any) -> Any:
    """A batch of zeros for each of some nested sizes."""
    return _nest.map_structure(
        lambda size: op("Fill", batch_shape(batch_size, size), constant(0, dtype), name="zeros"), sizes
    )


def check_cell(name: str, cell: Any) -> None:
    needed = ["state_size", "output_size", "zero_state", "__call__"]
    if missing := [attribute for attribute in needed if attribute not in dir(cell)]:
        raise TypeError(f"The argument '{name}' ({cell!r}) is not an RNNCell: it has no {', '.join(missing)}")


class RNNCell(Layer):
    """One step of a recurrent network: `output, new_state = cell(inputs, state)`.

    Subclasses define `state_size`, `output_size`, and either `call` or `__call__`. A size is a number or a TensorShape,
    without the batch, or a nest of these. The variables that `call` gets are made once and shared by all steps.
    """

    def __call__(self, inputs: Any, state: Any, scope: str | VariableScope | None = None) -> Any:  # type: ignore[override]
        outer = get_variable_scope() if scope is None else scope
        with variable_scope(outer, custom_getter=self._get_and_track) as entered:
            return super().__call__(inputs, state, scope=None if scope is None else entered)

    @property
    def state_size(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define state_size")

    @property
    def output_size(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define output_size")

    def zero_state(self, batch_size: TensorLike, dtype: Any) -> Any:
        with name_scope(type(self).__name__ + "ZeroState", values=[batch_size]):
            return zeros_for(self.state_size, batch_size, dtype)

    def get_initial_state(self, inputs: TensorLike = None, batch_size: TensorLike = None, dtype: Any = None) -> Any:
        """The zero state, for the batch size and the type of `inputs` if that is given."""
        if inputs is not None:
            inputs = convert_to_tensor(inputs)
            batch_size, dtype = size_along(inputs, 0), inputs.dtype
        if batch_size is None or dtype is None:
            raise ValueError("An initial state needs either inputs, or batch_size and dtype")
        return self.zero_state(batch_size, dtype)

    def _get_and_track(self, getter: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        variable = getter(*args, **kwargs)
        self._track_weight(variable)
        return variable


class LayerRNNCell(RNNCell):
    """A cell that makes its variables in `build`."""

    def __call__(  # type: ignore[override]
        self, inputs: Any, state: Any, scope: str | VariableScope | None = None, *args: Any, **kwargs: Any
    ) -> Any:
        return Layer.__call__(self, inputs, state, *args, scope=scope, **kwargs)
