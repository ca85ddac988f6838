"""Calls the C interface as another language would, with prototypes that are read from its header."""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import headrace as tf

HEADER = re.sub(r"/\*.*?\*/", "", (Path(__file__).parents[2] / "c/headrace_c.h").read_text(), flags=re.DOTALL)
CONSTANTS = {name: int(number) for name, number in re.findall(r"HR_(\w+) = (\d+)", HEADER)}
PROTOTYPES = re.findall(r"^([\w *]+) hr_(\w+)\((.*?)\);", HEADER, re.DOTALL | re.MULTILINE)
NUMBERS = [name for name in list(CONSTANTS)[list(CONSTANTS).index("FLOAT32") :] if name != "STRING"]


class CError(Exception):
    pass


def c_type(declared):
    plain = {"void": None, "int": ctypes.c_int, "size_t": ctypes.c_size_t, "const char*": ctypes.c_char_p}
    return plain.get(declared, ctypes.c_void_p)


def array(kind, values):
    return (kind * len(values))(*values)


def texts(names):
    return array(ctypes.c_char_p, [None if name is None else name.encode() for name in names])


class Api:
    """Has each function without its hr_. Those that return an error raise it."""

    def __init__(self):
        library = ctypes.CDLL("libheadrace.so")  # the one that the package loaded
        for result, name, parameters in PROTOTYPES:
            function = library[f"hr_{name}"]
            function.restype = c_type(result)
            function.argtypes = [c_type(each.strip().rsplit(" ", 1)[0]) for each in parameters.split(",")]
            if result == "hr_error*":
                function.errcheck = self.check
            setattr(self, name, function)

    def check(self, error, *_):
        if error:
            text = f"{list(CONSTANTS)[self.error_code(error)]}: {self.error_message(error).decode()}"
            self.error_free(error)
            raise CError(text)

    def make(self, name, *arguments):
        handle = ctypes.c_void_p(1)
        try:
            getattr(self, name)(*arguments, ctypes.byref(handle))
        except CError:
            assert handle.value is None
            raise
        return handle.value

    def options(self, **values):
        options = self.make("options_new")
        for name, value in values.items():
            self.options_set(options, name.encode(), value.encode())
        return options

    def load(self, path, **values):
        options = self.options(**values)
        model = self.make("model_load", bytes(path), options)
        self.options_free(options)
        return model

    def tensor(self, value, dtype="FLOAT32", how="tensor_new"):
        shape = array(ctypes.c_int64, value.shape)
        return self.make(how, CONSTANTS[dtype], shape, value.ndim, value.ctypes.data, value.nbytes)

    def read(self, tensor):
        shape = array(ctypes.c_int64, [0] * self.tensor_rank(tensor))
        ctypes.memmove(shape, self.tensor_shape(tensor), ctypes.sizeof(shape))
        data = ctypes.string_at(self.tensor_data(tensor), self.tensor_bytes(tensor))
        return np.frombuffer(data, tf.as_dtype(self.tensor_dtype(tensor)).as_numpy_dtype).reshape(shape[:])

    def call(self, model, inputs, outputs, signature=b"main", options=None, targets=None):
        """By the tensors' names if there is a list of `targets`."""
        results = array(ctypes.c_void_p, [1] * len(outputs))
        names, tensors = [name for name, _ in inputs], array(ctypes.c_void_p, [tensor for _, tensor in inputs])
        arguments = [options, texts(names), tensors, len(inputs), texts(outputs), results, len(outputs)]
        try:
            if targets is None:
                self.model_call(model, signature, *arguments)
            else:
                self.model_run(model, *arguments, texts(targets), len(targets))
        except CError:
            assert not any(results)
            raise
        return results[:]


@pytest.fixture(scope="module")
def c():
    return Api()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    (folder / "secret").write_text("outside")
    with tf.Graph().as_default(), tf.Session() as session:
        x, w = tf.placeholder(tf.float32, [None, 2], "x"), tf.Variable([2.0, 3.0], name="w")
        y = tf.multiply(x, w, "y")
        tf.Variable(5.0, name="spare")
        tf.assign(w, x[0], name="set")
        tf.read_file(str(folder / "secret"), name="read")
        tf.identity(tf.while_loop(lambda i: i > -1, lambda i: i * i, [x[0, 0] * 0]), "endless")
        for name in [*NUMBERS, "STRING"]:
            tf.identity(tf.placeholder(tf.as_dtype(CONSTANTS[name]), name=name), f"{name}_out")
        session.run(tf.global_variables_initializer())
        text = session.graph.get_tensor_by_name("STRING:0")
        signatures = {
            "main": tf.saved_model.predict_signature_def({"in": x}, {"out": y, "total": tf.reduce_sum(y)}),
            "text": tf.saved_model.predict_signature_def({"in": text}, {"out": text}),
        }
        builder = tf.saved_model.Builder(str(folder / "model"))
        builder.add_meta_graph_and_variables(session, ["serve", "small"], signatures)
        builder.save()
    return folder / "model"


@pytest.fixture
def model(c, path):
    loaded = c.load(path, tags="serve,small", threads="2", device="/cpu:0")
    yield loaded
    c.model_free(loaded)


@pytest.fixture
def x(c):
    return c.tensor(np.float32([[1, 10]]))


def listed(function, owner):
    return [found for i in range(5) if (found := function(owner, i))]


def test_signatures_are_listed(c, model):
    def described(spec):
        rank = c.spec_rank(spec)
        sizes = ctypes.cast(c.spec_shape(spec), ctypes.POINTER(ctypes.c_int64))[:rank] if rank >= 0 else None
        return c.spec_name(spec), c.spec_tensor_name(spec), c.spec_dtype(spec), sizes

    main, text = listed(c.model_signature, model)
    assert (c.signature_name(main), c.signature_name(text)) == (b"main", b"text")
    assert [*map(described, listed(c.signature_input, main))] == [(b"in", b"x:0", 1, [-1, 2])]
    assert [*map(described, listed(c.signature_output, main))] == [
        (b"out", b"y:0", 1, [-1, 2]),
        (b"total", b"Sum:0", 1, []),
    ]
    assert [*map(described, listed(c.signature_input, text))] == [(b"in", b"STRING:0", 7, None)]


def test_results_come_in_the_order_asked_for_and_outlive_the_model(c, path, x):
    model = c.load(path, tags="serve,small")
    results = c.call(model, [("in", x)], ["total", "out", "total"])
    c.model_free(model)
    c.tensor_free(results[0])
    assert [c.read(result).tolist() for result in results[1:]] == [[[2, 30]], 32]


@pytest.mark.parametrize("dtype", NUMBERS)
def test_every_type_goes_in_and_comes_out(c, model, dtype):
    assert tf.as_dtype(CONSTANTS[dtype]).name == dtype.lower()
    for shape in [(), (2, 3), (0, 4)]:
        value = (np.arange(int(np.prod(shape))) + 1).reshape(shape).astype(tf.as_dtype(CONSTANTS[dtype]).as_numpy_dtype)
        for how in ("tensor_new", "tensor_borrow"):
            (result,) = c.call(model, [(dtype, c.tensor(value, dtype, how))], [f"{dtype}_out"], targets=[])
            assert (c.tensor_dtype(result), c.tensor_count(result)) == (CONSTANTS[dtype], value.size)
            assert (c.read(result).shape, c.read(result).tobytes()) == (shape, value.tobytes())


def test_strings_hold_any_bytes(c, model, x):
    given, size = array(ctypes.c_char_p, [b"a\0b", b"", b"\xff" * 40]), ctypes.c_size_t()
    for sizes, first in [(array(ctypes.c_size_t, [3, 0, 40]), b"a\0b"), (None, b"a")]:
        tensor = c.make("tensor_new_strings", array(ctypes.c_int64, [3]), 1, given, sizes, 3)
        (result,) = c.call(model, [("in", tensor)], ["out"], b"text")
        found = [(c.tensor_string(result, i, ctypes.byref(size)), size.value) for i in range(4)]
        assert found == [(b"a", len(first)), (b"", 0), (b"\xff" * 40, 40), (None, 0)]
        assert (c.tensor_data(result), c.tensor_bytes(result), c.tensor_string(x, 0, None)) == (None, 0, None)


def test_borrowed_memory_is_neither_copied_nor_kept(c, model):
    value = np.float32([[1, 10]])
    borrowed, copied = c.tensor(value, how="tensor_borrow"), c.tensor(value)
    assert c.tensor_data(borrowed) == value.ctypes.data
    (same,) = c.call(model, [("x", borrowed)], ["x:0"], targets=["set"])
    value[:] = 4
    assert c.read(same).tolist() == c.read(copied).tolist() == [[1, 10]]
    assert c.read(c.call(model, [("in", borrowed)], ["out"])[0]).tolist() == [[4, 40]]


def test_threads_share_a_model(c, model):
    def total(i):
        return c.read(c.call(model, [("in", c.tensor(np.full((i, 2), 1, np.float32)))], ["total"])[0])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(100))) == [5 * i for i in range(100)]


def test_options_confine_restore_and_limit(c, path, model, x):
    assert c.tensor_string(c.call(model, [], ["read"], targets=[])[0], 0, None) == b"outside"
    with pytest.raises(CError, match="FAILED_PRECONDITION"):
        c.call(model, [], ["spare"], targets=[])
    with pytest.raises(CError, match="DEADLINE_EXCEEDED"):
        c.call(model, [("x", x)], ["endless"], options=c.options(timeout_ms="20"), targets=[])

    other = c.load(path, tags="serve,small", confined="true", all_variables="true", timeout_ms="1500")
    assert c.read(c.call(other, [], ["spare"], targets=[])[0]) == 5
    with pytest.raises(CError, match="PERMISSION_DENIED"):
        c.call(other, [], ["read"], targets=[])
    with pytest.raises(CError, match="DEADLINE_EXCEEDED"):
        c.call(other, [("x", x)], ["endless"], options=c.options(), targets=[])


def test_mistakes_are_errors(c, path, model, x):
    def new(dtype, shape, size, how="tensor_new", offset=0):
        return c.make(how, dtype, array(ctypes.c_int64, shape), len(shape), room.ctypes.data + offset, size)

    room = np.full(16, 2, np.int64)
    for mistake, message in [
        (lambda: new(1, [2, 3], 20), r"float32\[2, 3\] takes 24 bytes, but was given 20"),
        (lambda: new(1, [-1], 4), "cannot have a size of -1"),
        (lambda: new(1, [2**62, 2**62], 0), "INVALID_ARGUMENT|RESOURCE_EXHAUSTED"),
        (lambda: new(1, [1] * 255, 4), "from 0 to 254"),
        (lambda: new(7, [], 32), "hr_tensor_new_strings"),
        (lambda: new(20, [], 8), "No tensor has the type 20"),
        (lambda: new(-5, [], 8), "No tensor has the type -5"),
        (lambda: new(1, [], 4, "tensor_borrow", 1), "aligned to 4 bytes"),
        (lambda: c.make("tensor_new", 1, None, 1, None, 4), "`shape` is NULL"),
        (lambda: c.make("tensor_new", 1, None, 0, None, 4), "`data` is NULL"),
        (lambda: c.make("tensor_new_strings", None, 0, texts(["a", "b"]), None, 2), "cannot be made of 2 strings"),
        (lambda: c.make("tensor_new_strings", None, 0, texts([None]), None, 1), "String 0 is NULL"),
        (lambda: c.options(confine="true"), "There is no option 'confine'"),
        (lambda: c.options(confined="yes"), "'true' or 'false'"),
        (lambda: c.options(timeout_ms="nan"), "a positive number"),
        (lambda: c.options(threads="-1"), "a whole number"),
        (lambda: c.load(path / "absent"), "NOT_FOUND"),
        (lambda: c.load(path, tags="other"), "other"),
        (lambda: c.load_op_library(bytes(path / "saved_model.pb")), "not a shared library"),
        (lambda: c.call(model, [("in", x)], ["out"], None), "no signature 'serving_default'"),
        (lambda: c.call(model, [("in", x)], ["out"], options=c.options(confined="true")), "is for hr_model_load"),
        (lambda: c.call(model, [], ["out"]), "Missing input"),
        (lambda: c.call(model, [("in", x)], ["out", "absent"]), "no output 'absent'"),
        (lambda: c.call(model, [("in", x), ("in", x)], ["out"]), "given twice"),
        (lambda: c.call(model, [("in", None)], ["out"]), "The tensor of input 'in' is NULL"),
        (lambda: c.call(model, [(None, x)], ["out"]), "The name of input 0 is NULL"),
        (lambda: c.call(model, [("in", new(3, [1, 2], 8))], ["out"]), "but was given int32"),
        (lambda: c.call(model, [("BOOL", new(10, [], 1))], ["BOOL_out"], targets=[]), "neither 0 nor 1"),
        (lambda: c.call(model, [], [""], targets=[]), "NOT_FOUND|INVALID_ARGUMENT"),
        (lambda: c.call(model, [], [], targets=[""]), "NOT_FOUND|INVALID_ARGUMENT"),
        (lambda: c.model_call(model, None, None, None, None, 1, None, None, 0), "`input_names` is NULL"),
        (lambda: c.model_run(model, None, None, None, 0, texts(["y"]), None, 1, None, 0), "`results` is NULL"),
    ]:
        with pytest.raises(CError, match=message):
            mistake()


@pytest.mark.parametrize(("result", "name"), [prototype[:2] for prototype in PROTOTYPES])
def test_every_function_takes_nulls(c, result, name):
    function = getattr(c, name)
    nothing = [kind() for kind in function.argtypes]
    if result == "hr_error*":
        with pytest.raises(CError, match=r"INVALID_ARGUMENT: `\w+` is NULL"):
            function(*nothing)
    else:
        assert not function(*nothing)
