"""What a device function is shown of a node, which cannot be made until its device is known."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from headrace import _attrs
from headrace._dtypes import DType
from headrace._shapes import TensorShape, from_sizes
from headrace.proto.graph_pb2 import NodeDef

NativeAttrs = Mapping[str, tuple[str, Any]]

_FIELDS = {"int": "i", "float": "f", "bool": "b", "string": "s", "type": "type"}


class PendingOutput(NamedTuple):
    dtype: DType
    shape: TensorShape

    def get_shape(self) -> TensorShape:
        return self.shape


class PendingOperation:
    """Has the attrs that the node was given, but for lists and tensors."""

    def __init__(self, op_type: str, name: str, device: str, attrs: NativeAttrs) -> None:
        self.type, self.name, self.device, self._attrs = op_type, name, device, attrs

    @property
    def node_def(self) -> NodeDef:
        node_def = NodeDef(name=self.name, op=self.type, device=self.device)
        for key, (kind, value) in self._attrs.items():
            if kind in _FIELDS:
                setattr(node_def.attr[key], _FIELDS[kind], value)
            elif kind == "shape":
                node_def.attr[key].shape.CopyFrom(from_sizes(value).as_proto())
        return node_def

    def get_attr(self, name: str) -> Any:
        attrs = self.node_def.attr
        if name not in attrs:
            raise ValueError(f"A device function cannot see an attr named '{name}' of operation '{self.name}'")
        return _attrs.from_proto(attrs[name])

    @property
    def outputs(self) -> list[PendingOutput]:
        """Only for a node that declares its type and shape. For a variable, they are those of its value."""
        if "dtype" not in self._attrs or "shape" not in self._attrs:
            raise AttributeError(f"A device function cannot see the outputs of {self.type} '{self.name}'")
        return [PendingOutput(DType(self._attrs["dtype"][1]), from_sizes(self._attrs["shape"][1]))]
