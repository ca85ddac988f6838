"""TensorFlow 1's arrays and stacks, optionals, and lists that are made by scattering."""

import numpy as np

from tests.peers.differential import FLOATS, array, draws, exactly, known, spoiled

VERSIONS = ["", "V2", "V3"]
VERBS = ["", "Close", "Concat", "Gather", "Read", "Scatter", "Size", "Split", "Write"]
ARRAYS = " ".join(f"TensorArray{verb}{version}" for verb in VERBS for version in VERSIONS)
GRADIENTS = "TensorArrayGrad TensorArrayGradV2 TensorArrayGradV3 TensorArrayGradWithShape"
FLOW = np.float32(0)


def version_of(d):
    return "V3" if d.name.endswith("WithShape") else d.name[-2:] if d.name[-2:] in VERSIONS else ""


def partly(d, shape):
    return d.pick([shape, shape, [None, *shape[1:]], ...])


@draws(ARRAYS, compare=exactly)
def tensor_array(d):
    """Makes an array, fills some of it, and looks at it."""
    version = version_of(d)
    dtype, item, size = d.dtype(op="TensorArrayWriteV3"), d.shape(min_rank=1, max_rank=3), d.int(0, 4)
    indices = array(d.random.permutation(size)[: d.int(0, size)], "int32")
    lengths = d.ints(size, 0, 2) if "Concat" in d.name else item[:1] * size

    def turn(choices, flow):
        verb = next((verb for verb in choices if d.name == f"TensorArray{verb}{version}"), d.pick(list(choices)))
        inputs, attrs = choices[verb]
        return d.op(f"TensorArray{verb}{version}", handle, *inputs, flow, **attrs)

    declared = [None, *item[1:]] if "Concat" in d.name else partly(d, item)
    handle = d.op(f"TensorArray{version}", size, dtype=dtype, element_shape=declared, dynamic_size=d.chance())
    flow = FLOW
    for _ in range(d.pick([1, 1, 1, 2])):
        flow = turn({
            "Write": ([d.int(0, size), d.tensor(dtype, item)], {}),
            "Scatter": ([indices, d.tensor(dtype, [len(indices), *item])], {}),
            "Split": ([d.tensor(dtype, [sum(lengths), *item[1:]]), array(lengths, "int64")], {}),
        }, flow)  # fmt: skip
    looks = {
        "Read": ([d.int(0, max(size - 1, 0))], {"dtype": dtype}),
        "Gather": ([indices], {"dtype": dtype, "element_shape": partly(d, item)}),
        "Concat": ([], {"dtype": dtype, "element_shape_except0": d.pick([item[1:], ...])}),
        "Size": ([], {}),
    }
    # TensorFlow does not count the V2 ops as stateful, so only a flow puts them in order.
    seen = [turn(looks, flow) for _ in range(1 if version == "V2" else d.pick([1, 1, 1, 2]))]
    if "Close" in d.name:
        d.op(d.name, d.op("TensorArrayV2", size, dtype=dtype) if version == "V2" else handle)
    return seen


@draws(GRADIENTS, compare=exactly)
def array_of_gradients(d):
    version = version_of(d)
    dtype, item, size = d.pick(FLOATS), d.shape(min_rank=1, max_rank=3, empty=False), d.int(1, 3)
    leading = [array(d.shape(max_rank=2, empty=False), "int32")] * d.name.endswith("WithShape")
    handle = d.op(f"TensorArray{version}", size, dtype=dtype, element_shape=partly(d, item))
    flow = d.op(f"TensorArrayScatter{version}", handle, list(range(size)), d.tensor(dtype, [size, *item]), FLOW)
    for _ in range(d.int(0, 3)):
        gradients = d.op(d.name, handle, flow, *leading, source=d.pick("aab"))
        value = d.tensor(dtype, [*(leading[0] if leading else ()), *item], -1, 1)
        flow = d.op(f"TensorArrayWrite{version}", gradients, d.int(0, size - 1), value, flow)
    gradients = d.op(d.name, handle, flow, *leading, source="a")
    return d.op(f"TensorArrayGather{version}", gradients, list(range(size)), flow, dtype=dtype)


@draws(*[f"Stack{verb}{version}" for verb in ["", "Push", "Pop", "Close"] for version in ["", "V2"]], compare=exactly)
def stack(d):
    version, dtype, count = version_of(d), d.dtype(op="Identity"), d.int(1, 3)
    handle = d.op(f"Stack{version}", *([d.pick([-1, -1, 2, 3])] if version else []), elem_type=dtype)
    seen = [d.op(f"StackPush{version}", handle, d.tensor(dtype, d.shape())) for _ in range(count)]
    seen += [d.op(f"StackPop{version}", handle, elem_type=dtype) for _ in range(d.int(1, count + d.chance(0.2)))]
    if "Close" in d.name:
        d.op(d.name, handle)
    return seen


@draws("OptionalFromValue OptionalGetValue OptionalHasValue OptionalNone", compare=exactly)
def optional(d):
    dtypes = [d.dtype(op="Identity") for _ in range(d.int(1, 3))]
    shapes = [d.shape(min_rank=1) for _ in dtypes]
    if d.name == "OptionalNone" or (d.name != "OptionalFromValue" and d.chance(0.2)):
        wrapped = d.op("OptionalNone")
    else:
        wrapped = d.op("OptionalFromValue", list(map(d.tensor, dtypes, shapes)))
    if d.name in ("OptionalHasValue", "OptionalNone"):
        return d.op("OptionalHasValue", wrapped)
    return d.op("OptionalGetValue", wrapped, output_types=dtypes, output_shapes=[partly(d, shape) for shape in shapes])


@draws("TensorListConcat TensorListScatter TensorListScatterV2", compare=exactly)
def scattered_list(d):
    dtype, item, size = d.dtype("element_dtype", op="TensorListStack"), d.shape(min_rank=1, max_rank=3), d.int(1, 4)
    indices = array(d.random.permutation(size)[: d.int(0, size)], "int32")
    inputs = [d.tensor(dtype, [len(indices), *item]), indices, d.pick([array(item, "int32"), np.int32(-1)])]
    if d.name == "TensorListScatter":
        items = d.op(d.name, *inputs)
    else:
        items = d.op("TensorListScatterV2", *inputs, d.pick([-1, size, size, size - 1]))
    return d.op("TensorListConcat", items, element_dtype=dtype, element_shape=item)


LISTS = "TensorListConcat TensorListScatter TensorListScatterV2"
known(f"{ARRAYS} {GRADIENTS}", "TensorFlow checks the flow in only some ops", ours="'flow_in' must have rank 0")
known(ARRAYS, "with no item to tell a size, it is 0", theirs="TensorArray has size zero, but element.shape")
known(
    ARRAYS,
    "no row is there to misfit",
    when=lambda case: case.op.startswith("TensorArrayScatter") or case.spoiled == "element_shape",
    theirs="Shapes must be equal rank|in both shapes must be equal",
)
known(ARRAYS, "an unwritten string is empty", theirs="TensorSetZero type not supported")
known(ARRAYS, "TensorFlow heeds this attr only if there is no item", when=spoiled("element_shape_except0"))
known(LISTS, "unwritten items are zeros here too", theirs="Concating lists with uninitialized tensors")
known(LISTS, "the two hold items to an element_shape at different times", when=spoiled("element_shape", "tensor"))
