"""Ops with state, handles or effects, which no row can describe. See tests/session."""


def forms(*names):
    return {prefix + name for name in names for prefix in ["", "Resource"]}


DENSE = ["Adadelta", "Adagrad", "CenteredRMSProp", "Momentum", "RMSProp"]
LISTS = ["ConcatV2", "FromTensor", "Gather", "GetItem", "Length", "PopBack", "PushBack", "Reserve", "Resize"]
LISTS += ["ElementShape", "ScatterIntoExistingList", "SetItem", "Split", "Stack"]
SCATTERS = ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max", "NdUpdate", "NdAdd", "NdSub", "NdMin", "NdMax"]

ELSEWHERE = {
    *["Variable", "VariableV2", "VarHandleOp", "ReadVariableOp", "ResourceGather", "VariableShape"],
    *["IsVariableInitialized", "VarIsInitializedOp", "EmptyTensorList"],
    *["Print", "PrintV2", "StringFormat"],
    *[f"Assign{verb}{form}" for verb in ["", "Add", "Sub"] for form in ["", "VariableOp"]],
    *forms("StridedSliceAssign", "ApplyAdam", "ApplyGradientDescent"),
    *forms(*[f"Scatter{verb}" for verb in SCATTERS]),
    *forms(*[f"{kind}Apply{name}" for name in DENSE for kind in ["", "Sparse"]]),
    *[f"TensorList{name}" for name in LISTS],
}
