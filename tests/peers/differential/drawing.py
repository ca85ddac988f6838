"""What a drawer draws with."""

import math
import zlib

import ml_dtypes
import numpy as np

FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
QUANTIZED = ["qint8", "quint8", "qint16", "quint16", "qint32"]
ORDINARY = [*FLOATS, *COMPLEXES, *INTEGERS, "bool", "string"]

_WORDS = [
    b"",
    b"a",
    b"b",
    b"Ab c",
    b" 12 ",
    b"-3.5",
    "\u00e9t\u00e9".encode(),
    b"a string too long to be stored inline",
]


def array(value, dtype):
    """An array of the type with this name. Strings are objects, and a quantised type is a record of one integer."""
    if dtype == "string":
        items = np.array(value, object)
        items.flat = [item.encode() if isinstance(item, str) else item for item in items.flat]
        return items
    if dtype in QUANTIZED:
        return np.asarray(value).astype(dtype[1:]).view([(dtype, dtype[1:])])
    return np.asarray(value).astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def dtype_of(x):
    return x.dtype.names[0] if x.dtype.names else "string" if x.dtype.kind in "OSU" else x.dtype.name


class Values:
    """Draws numbers, shapes and tensors. Ranges include both ends. `random` is NumPy's generator, for all else."""

    def __init__(self, name, seed):
        self.random = np.random.default_rng([seed, zlib.crc32(name.encode())])

    def chance(self, probability=0.5):
        return bool(self.random.random() < probability)

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def float(self, low, high):
        return float(np.float32(self.random.uniform(low, high)))

    def size(self, empty=True):
        """Small, and now and then 0 or beyond a vector's length."""
        return 0 if empty and self.chance(0.05) else self.pick([1, 1, 2, 2, 3, 3, 4, 5, 7, 17])

    def shape(self, rank=None, *, min_rank=0, max_rank=5, empty=True):
        rank = self.int(min_rank, max_rank) if rank is None else rank
        while math.prod(shape := [self.size(empty) for _ in range(rank)]) > 1500:
            pass
        return shape

    def broadcastable(self, shape):
        """A shape that broadcasts to this one."""
        if self.chance(0.4):
            return list(shape)
        return [1 if self.chance(0.3) else size for size in shape[self.int(0, len(shape)) :]]

    def axis(self, rank):
        """Negative half of the time. A scalar gets 0."""
        return self.int(-rank, rank - 1) if rank else 0

    def axes(self, rank):
        """Some distinct axes, in any order."""
        return [int(axis) - rank * self.chance() for axis in self.random.permutation(rank)[: self.int(0, rank)]]

    def index_type(self):
        return self.pick(["int32", "int64"])

    def indices(self, shape, size, dtype=None):
        """Numbers from 0 up to, but not including, `size`."""
        return array(self.random.integers(0, max(size, 1), shape), dtype or self.index_type())

    def tensor(self, dtype, shape, low=None, high=None, *, special=None):
        """Floats are normal, or uniform if given a range. Integers are small, if given none.

        `special` mixes in NaN, infinities, zeros and halves, or the least and greatest integers. By default one float
        tensor in five has them, unless it has a range.
        """
        shape = tuple(shape)
        if dtype == "string":
            return array(np.array(_WORDS, object)[self.random.integers(len(_WORDS), size=shape)], dtype)
        if dtype == "bool":
            return array(self.random.random(shape) < self.pick([0.1, 0.5, 0.9]), dtype)
        if dtype in INTEGERS or dtype in QUANTIZED:
            limits = np.iinfo(dtype.removeprefix("q"))
            low, high = (-9, 9) if low is None else (math.ceil(low), math.floor(high))
            values = np.asarray(self.random.integers(max(low, limits.min), high, shape, limits.dtype, endpoint=True))
            return array(self._mix(values, [limits.min, limits.max, 0, 1]) if special else values, dtype)
        special = low is None and self.chance(0.2) if special is None else special
        values = self.random.standard_normal(shape) if low is None else self.random.uniform(low, high, shape)
        if dtype in COMPLEXES:
            values = values + 1j * self.random.standard_normal(shape)
        rare = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5]
        return array(self._mix(np.asarray(values), rare) if special else values, dtype)

    def _mix(self, values, rare):
        picked = np.array(rare, values.dtype)[self.random.integers(len(rare), size=values.shape)]
        return np.where(self.random.random(values.shape) < 0.3, picked, values)


class Draw(Values):
    """Adds types and graphs. `name` is the op under test, and `tf` is `tensorflow.compat.v1`, to make data with."""

    def __init__(self, name, seed, writer, folder):
        super().__init__(name, seed)
        self.name, self.tf, self._writer, self._folder = name, writer.tf, writer, folder

    def dtype(self, attr="T", among=ORDINARY, op=None):
        """A type that TensorFlow's CPU kernels take for this attr of the op, and float32 more often than the others."""
        dtypes = [dtype for dtype in self._writer.kernel_types(op or self.name, attr) if dtype in among]
        return "float32" if "float32" in dtypes and self.chance(0.2) else self.pick(dtypes)

    def named(self, **values):
        """Those of the values that the op under test takes as inputs, in its order: for a family of like ops."""
        return [values[name] for name in self._writer.input_names(self.name)]

    def op(self, op, /, *inputs, **attrs):
        """Adds a node. Python's numbers take the type that the op wants there, or else int32 or float32."""
        node = self._writer.add(op, inputs, attrs)
        if op == self.name:
            for attr, choices in self._writer.open_attrs(node).items():
                node.attrs[attr] = self.pick(choices)
        return node

    def variable(self, value, resource=True):
        """A variable that holds the value: its handle, or else its ref."""
        attrs = {"dtype": dtype_of(value), "shape": value.shape, "shared_name": f"v{len(self._writer.nodes)}"}
        variable = self.op("VarHandleOp" if resource else "VariableV2", **attrs)
        self.op("AssignVariableOp" if resource else "Assign", variable, value)
        return variable

    def read(self, variable):
        """The value of a `variable`, after the nodes written so far."""
        if variable.op == "VarHandleOp":
            return self.op("ReadVariableOp", variable, dtype=variable.attrs["dtype"])
        return self.op("Identity", variable)

    def path(self, name, content=None):
        """The path of a file in a folder of this case's own. It is written, if given bytes."""
        self._folder.mkdir(exist_ok=True)
        if content is not None:
            (self._folder / name).write_bytes(content)
        return str(self._folder / name)

    def program(self, function, *inputs, old_flow=False):
        """Return this to have `function(tf, *tensors)` write the whole graph, and give the tensors to compare.

        Its variables and tables are initialised first. `old_flow` asks for Switch, Merge and TensorArray ops.
        """
        return self._writer.trace(function, inputs, old_flow)
