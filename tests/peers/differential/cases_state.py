"""Variables, their optimizers, and lists."""

import numpy as np

from tests.peers.differential import array, close, draws, exactly, known, spoiled


@draws("Assign AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp AssignVariableOp")
def assign(d):
    resource = d.name.endswith("Op")
    dtype, shape = d.dtype("dtype" if resource else "T"), d.shape()
    variable = d.variable(d.tensor(dtype, shape), resource)
    node = d.op(d.name, variable, d.tensor(dtype, shape))
    return d.read(variable) if resource else node


@draws("IsVariableInitialized ReadVariableOp VarHandleOp VarIsInitializedOp Variable VariableShape VariableV2")
def declare(d):
    resource = d.name not in ("IsVariableInitialized", "Variable", "VariableV2")
    dtype, shape = d.dtype(op="Identity"), d.shape()
    maker = "VarHandleOp" if resource else "Variable" if d.name == "Variable" else "VariableV2"
    declared = d.pick([shape, [None] * len(shape), ...]) if resource else shape
    variable = d.op(maker, dtype=dtype, shape=declared, shared_name=d.pick(["", "v"]))
    if d.chance(0.8):
        d.op("AssignVariableOp" if resource else "Assign", variable, d.tensor(dtype, shape))
    if d.name in ("IsVariableInitialized", "VarIsInitializedOp", "VariableShape"):
        return d.op(d.name, variable)
    return d.read(variable)


OPTIMIZERS = ["Adadelta", "Adagrad", "CenteredRMSProp", "Momentum", "RMSProp"]


@draws(*[f"{kind}Apply{name}" for kind in ("", "Resource") for name in ("Adam", "GradientDescent")], compare=close(4))
@draws(
    *[f"{kind}Apply{name}" for kind in ("", "Resource", "Sparse", "ResourceSparse") for name in OPTIMIZERS],
    compare=close(4),
)
def optimize(d):
    dtype, sparse = d.dtype(), "Sparse" in d.name
    shape = d.shape(min_rank=sparse, max_rank=3)
    indices = d.indices([d.int(0, 4) * bool(shape[0])], shape[0]) if sparse else None
    gradient = d.tensor(dtype, [len(indices), *shape[1:]] if sparse else shape, -1, 1)
    slots = ["var", "accum", "accum_update", "m", "v", "mg", "ms", "mom"]
    scalars = ["alpha", "beta1", "beta1_power", "beta2", "beta2_power", "epsilon", "lr", "momentum", "rho"]
    values = {name: array(d.float(0.1, 0.9), dtype) for name in scalars} | {name: name for name in slots}
    inputs = d.named(grad=gradient, delta=gradient, indices=indices, **values)
    variables = {
        name: d.variable(d.tensor(dtype, shape, *((0, 0.5) if name == "mg" else (2, 3))), "Resource" in d.name)
        for name in inputs
        if isinstance(name, str)
    }
    d.op(d.name, *[variables[x] if isinstance(x, str) else x for x in inputs])
    return [d.read(variable) for variable in variables.values()]


LISTS = (
    "EmptyTensorList TensorListConcatV2 TensorListElementShape TensorListFromTensor TensorListGather TensorListGetItem "
    "TensorListLength TensorListPopBack TensorListPushBack TensorListReserve TensorListResize "
    "TensorListScatterIntoExistingList TensorListSetItem TensorListSplit TensorListStack"
)


@draws(LISTS, compare=exactly)
def tensor_list(d):
    """Makes a list, changes it, and looks at it. The op under test takes one of the three turns."""
    dtype, item, length = d.dtype("element_dtype", op="TensorListStack"), d.shape(min_rank=1, max_rank=3), d.int(1, 4)
    typed, whole = {"element_dtype": dtype}, array(item, "int32")
    partial = d.pick([whole, array([-1, *item[1:]], "int32"), np.int32(-1)])
    index, indices = d.int(0, length - 1), array(d.random.permutation(length)[: d.int(0, length)], "int32")
    one, rows = d.tensor(dtype, item), lambda count: d.tensor(dtype, [count, *item])

    def turn(choices, *items):
        op = d.name if d.name in choices else d.pick(list(choices))
        inputs, attrs = choices[op]
        return d.op(op, *items, *inputs, **attrs)

    makers = {
        "TensorListFromTensor": ([rows(length), partial], {}),
        "TensorListReserve": ([partial, length], typed),
        "TensorListSplit": ([d.tensor(dtype, [length * item[0], *item[1:]]), partial, item[:1] * length], {}),
    }
    if d.name == "EmptyTensorList":
        makers[d.name] = [partial, d.pick([-1, 0, 1])], typed
    items = turn(makers)
    changes = {"TensorListPushBack": ([one], {})}
    if d.name != "EmptyTensorList":
        changes["TensorListSetItem"] = [index + 2 * d.chance(0.1), one], {}
        changes["TensorListResize"] = [length + d.int(0, 2)], {}
        changes["TensorListScatterIntoExistingList"] = [rows(len(indices)), indices], {}
    items = turn(changes, items)
    looks = {"TensorListStack": ([whole], typed), "TensorListPopBack": ([whole], typed), "TensorListLength": ([], {})}
    if d.name != "EmptyTensorList":
        looks["TensorListGetItem"] = [index, whole], typed
        looks["TensorListGather"] = [indices, whole], typed
        looks["TensorListConcatV2"] = [whole, []], typed
        looks["TensorListElementShape"] = [], {"shape_type": d.index_type()}
    return turn(looks, items)


SPARSE = " ".join(f"{kind}SparseApply{name}" for kind in ("", "Resource") for name in OPTIMIZERS)
known(SPARSE, "TensorFlow does not check the gradient's rank", ours="cannot be updated with the rows")
known(SPARSE, "a scalar stands for all the rows", when=lambda case: case["grad"].ndim == 0, theirs="scalar|rank")
known(SPARSE, "empty rows can be updated", theirs="Inner dimension should be greater than zero")
known(LISTS, "any negative size is unknown to us", theirs="Invalid value in tensor used for shape")
known(LISTS, "any scalar is the unknown shape to us", theirs="invalid shape scalar|only valid scalar shape")
known(
    LISTS, "the two hold items to an element_shape at different times", when=spoiled("element_shape", "tensor", "item")
)
known("TensorListConcatV2 TensorListGather", "TensorFlow does not check", ours="must have rank 1")
known("Variable VariableV2", "a size may be unknown", theirs="is not fully defined")
known(
    "Variable VariableV2",
    "TensorFlow takes an empty variable for initialised",
    ours="uninitialized value",
    when=spoiled(),
)
known("VariableShape", "a declared shape needs no value", theirs="Could not find resource")
known(
    "EmptyTensorList", "TensorFlow takes any negative limit for none", when=spoiled("max_num_elements"), ours="is full"
)
