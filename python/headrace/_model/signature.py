"""One way to call a model."""

import types
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from headrace._basics import ensure_shape, identity
from headrace._build import convert_to_tensor
from headrace._call import to_feed
from headrace._dtypes import DType
from headrace._model.loaded import Loaded
from headrace._nest import leaves_of
from headrace._scopes import graph_of
from headrace._shapes import TensorShape, from_sizes, to_sizes
from headrace._sparse_tensor import SparseTensor, SparseTensorValue
from headrace._tensor import Symbolic, Tensor


class Spec(NamedTuple):
    """An input or an output of a signature."""

    name: str  # of its tensor in the saved graph
    dtype: DType
    shape: TensorShape

    def __repr__(self) -> str:
        return f"{self.dtype.name}{self.shape}"


class Signature:
    """Call it with the inputs as keywords, as a dict, or by position if there is only one. It returns a dict.

    Arrays give arrays. If some input is a tensor, the model's nodes join its graph, and the results are tensors.
    """

    def __init__(self, loaded: Loaded, name: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
        self._loaded, self._name = loaded, name
        self._inputs, self._outputs = _specs(inputs), _specs(outputs)
        self._defaults = {key: spec[4] for key, spec in inputs.items() if spec[4] is not None}

    @property
    def name(self) -> str:
        return self._name

    @property
    def inputs(self) -> Mapping[str, Spec]:
        return self._inputs

    @property
    def outputs(self) -> Mapping[str, Spec]:
        return self._outputs

    def __call__(self, /, *args: Any, **inputs: Any) -> dict[str, Any]:
        given = self._named(args, inputs)
        if any(map(_is_symbolic, given.values())):
            return self._build(self._defaults | given)
        self._loaded.catch_up()
        arrays = {key: to_feed(value, self._numpy_type(key), key) for key, value in given.items()}
        return self._loaded.native.call(self._name, arrays)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(f"{key}: {spec}" for key, spec in s.items()) for s in (self.inputs, self.outputs))
        return f"{self._name}({inputs}) -> {{{outputs}}}"

    def _numpy_type(self, key: str) -> np.dtype[Any] | None:
        dtype = self._inputs[key].dtype
        return np.dtype(dtype.as_numpy_dtype) if dtype.as_datatype_enum else None

    def _named(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        given = {}
        if len(args) == 1 and isinstance(args[0], Mapping):
            given = dict(args[0])
        elif len(args) == len(self._inputs) == 1:
            given = dict(zip(self._inputs, args, strict=True))
        elif args:
            raise TypeError(f"Name the inputs of {self}")
        if twice := given.keys() & keywords.keys():
            raise TypeError(f"Input '{twice.pop()}' is given twice to {self}")
        named: dict[str, Any] = {}
        for key, value in (given | keywords).items():
            if isinstance(value, SparseTensor | SparseTensorValue):
                named |= {f"{key}_{part}": getattr(value, part) for part in SparseTensorValue._fields}
            else:
                named[key] = value
        if unknown := [key for key in named if key not in self._inputs]:
            raise TypeError(f"There is no input '{unknown[0]}' in {self}")
        return named

    def _build(self, given: dict[str, Any]) -> dict[str, Any]:
        graph, loaded = graph_of(given.values()), self._loaded
        instance = loaded.instance_in(graph)
        tensors = {key: loaded.element(spec.name).name for key, spec in self._inputs.items()}
        wanted = [loaded.element(spec.name).name for spec in self._outputs.values()]
        with graph.as_default(), graph.name_scope("model") as scope:
            with graph.name_scope("given"):
                inputs = {tensors[key]: self._checked(key, value) for key, value in given.items()}
            if missing := instance.missing(wanted, inputs):
                keys = {tensor: key for key, tensor in tensors.items()}
                raise TypeError(f"Missing input: {self} needs {sorted(keys.get(name, name) for name in missing)}")
            results = instance.apply(wanted, inputs, scope)
        for result, spec in zip(results, self._outputs.values(), strict=True):
            if isinstance(result, Tensor) and result.shape.is_compatible_with(spec.shape):
                result.set_shape(spec.shape)
        return dict(zip(self._outputs, results, strict=True))

    def _checked(self, key: str, value: Any) -> Tensor:
        """A node of its own, which takes the control dependencies that are in force."""
        spec = self._inputs[key]
        tensor = value._as_tensor() if isinstance(value, Symbolic) else convert_to_tensor(value, spec.dtype)
        own = self._loaded.element(spec.name)
        shape = own.shape if isinstance(own, Tensor) else spec.shape
        shape = from_sizes(to_sizes(shape))  # the model's names of dimensions give way to the caller's
        if tensor.dtype != spec.dtype or not shape.is_compatible_with(tensor.shape):
            raise ValueError(f"Input '{key}' of {self} cannot be {tensor.dtype.name}{tensor.shape}")
        return identity(tensor) if shape.rank is None else ensure_shape(tensor, shape)


def _specs(described: Mapping[str, Any]) -> Mapping[str, Spec]:
    specs = {key: Spec(name, DType(dtype), from_sizes(sizes)) for key, (name, dtype, sizes, *_) in described.items()}
    return types.MappingProxyType(specs)


def _is_symbolic(value: Any) -> bool:
    return any(isinstance(leaf, Symbolic) for leaf in leaves_of(value))
