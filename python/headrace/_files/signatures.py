"""Signatures, which name a SavedModel's inputs and outputs."""

from collections.abc import Mapping
from typing import Any

from headrace._dtypes import DType, float32, string
from headrace._files import saved_model_names as names
from headrace._files.meta_export import as_prefix
from headrace._graph import Graph, get_default_graph
from headrace._sparse_tensor import SparseTensor, SparseTensorValue
from headrace._tensor import Symbolic, Tensor
from headrace.proto.meta_graph_pb2 import SignatureDef, TensorInfo

# The methods whose tensors have fixed keys and types: their inputs, and the outputs that they may have.
_FIXED: dict[str, tuple[dict[str, DType], dict[str, DType]]] = {
    names.REGRESS_METHOD_NAME: ({names.REGRESS_INPUTS: string}, {names.REGRESS_OUTPUTS: float32}),
    names.CLASSIFY_METHOD_NAME: (
        {names.CLASSIFY_INPUTS: string},
        {names.CLASSIFY_OUTPUT_CLASSES: string, names.CLASSIFY_OUTPUT_SCORES: float32},
    ),
}


def build_tensor_info(tensor: Any) -> TensorInfo:
    if isinstance(tensor, SparseTensor):
        parts = {f"{part}_tensor_name": getattr(tensor, part).name for part in SparseTensorValue._fields}
        dtype: Any = tensor.dtype.as_datatype_enum
        return TensorInfo(coo_sparse=parts, dtype=dtype, tensor_shape=tensor.shape.as_proto())
    if not isinstance(tensor, Symbolic):
        raise TypeError(f"A signature is made of tensors and variables, not of {tensor!r}")
    value: Any = tensor._as_graph_element()
    return TensorInfo(name=value.name, dtype=value.dtype.as_datatype_enum, tensor_shape=value.shape.as_proto())


def get_tensor_from_tensor_info(
    tensor_info: TensorInfo, graph: Graph | None = None, import_scope: str | None = None
) -> Tensor | SparseTensor:
    def find(name: str) -> Tensor:
        return (graph or get_default_graph()).get_tensor_by_name(as_prefix(import_scope) + name)

    if tensor_info.HasField("coo_sparse"):
        parts = tensor_info.coo_sparse
        return SparseTensor(
            *map(find, (parts.indices_tensor_name, parts.values_tensor_name, parts.dense_shape_tensor_name))
        )
    if not tensor_info.name:
        raise ValueError(f"Only a dense or a sparse tensor can be looked up: {tensor_info}")
    return find(tensor_info.name)


def build_signature_def(
    inputs: Mapping[str, TensorInfo] | None = None,
    outputs: Mapping[str, TensorInfo] | None = None,
    method_name: str | None = None,
) -> SignatureDef:
    return SignatureDef(inputs=inputs, outputs=outputs, method_name=method_name)


def predict_signature_def(inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> SignatureDef:
    return _checked(names.PREDICT_METHOD_NAME, inputs or {}, outputs or {})


def regression_signature_def(examples: Tensor, predictions: Tensor) -> SignatureDef:
    return _checked(names.REGRESS_METHOD_NAME, {names.REGRESS_INPUTS: examples}, {names.REGRESS_OUTPUTS: predictions})


def classification_signature_def(examples: Tensor, classes: Tensor | None, scores: Tensor | None) -> SignatureDef:
    outputs = {names.CLASSIFY_OUTPUT_CLASSES: classes, names.CLASSIFY_OUTPUT_SCORES: scores}
    return _checked(names.CLASSIFY_METHOD_NAME, {names.CLASSIFY_INPUTS: examples}, outputs)


def is_valid_signature(signature_def: SignatureDef | None) -> bool:
    """Whether a server could offer it to predict, regress or classify."""
    return signature_def is not None and _fault_of(signature_def) is None


def _checked(method: str, *sides: Mapping[str, Tensor | None]) -> SignatureDef:
    inputs, outputs = ({key: build_tensor_info(t) for key, t in side.items() if t is not None} for side in sides)
    signature = build_signature_def(inputs, outputs, method)
    if fault := _fault_of(signature):
        raise ValueError(f"Cannot make a signature for {method}: {fault}")
    return signature


def _fault_of(signature: SignatureDef) -> str | None:
    if not signature.inputs or not signature.outputs:
        return "it must have inputs and outputs"
    if signature.method_name not in _FIXED:
        return None if signature.method_name == names.PREDICT_METHOD_NAME else "its method is unknown"
    for infos, allowed in zip((signature.inputs, signature.outputs), _FIXED[signature.method_name], strict=True):
        for key, info in infos.items():
            if key not in allowed:
                return f"it cannot have '{key}'"
            if info.dtype != allowed[key].as_datatype_enum:
                return f"'{key}' must be of type {allowed[key].name}"
    return None
