import numpy as np
import pytest
from google.protobuf import text_format

import headrace as tf


def load(text, **options):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(text_format.Parse(text, tf.GraphDef()), **({"name": ""} | options))
    return tf.Session(graph=graph)


def const(dtype, shape, values):
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    return f"""node {{ name: "c" op: "Const" attr {{ key: "dtype" value {{ type: {dtype} }} }}
        attr {{ key: "value" value {{ tensor {{ dtype: {dtype} tensor_shape {{ {dims} }} {values} }} }} }} }}"""


@pytest.mark.parametrize(
    ("dtype", "shape", "values", "expected"),
    [
        ("DT_FLOAT", [4], "float_val: [1, 2]", np.float32([1, 2, 2, 2])),
        ("DT_FLOAT", [3000], "float_val: [1, 2]", np.float32([1] + [2] * 2999)),
        ("DT_DOUBLE", [700, 700], "", np.zeros((700, 700))),
        ("DT_INT8", [2], "int_val: -3", np.int8([-3, -3])),
        ("DT_UINT64", [1], "uint64_val: 18446744073709551615", np.uint64([2**64 - 1])),
        ("DT_HALF", [2], "half_val: [15360, 49152]", np.float16([1, -2])),
        ("DT_COMPLEX64", [2], "scomplex_val: [1, 2]", np.complex64([1 + 2j, 1 + 2j])),
        ("DT_BOOL", [2], r'tensor_content: "\000\007"', np.array([False, True])),
        ("DT_STRING", [3], 'string_val: ["a", "b"]', np.array([b"a", b"b", b"b"], object)),
        ("DT_STRING", [2], r'tensor_content: "\001\002abc"', np.array([b"a", b"bc"], object)),
    ],
)
@pytest.mark.usefixtures("both_paths")
def test_constants_in_every_encoding(dtype, shape, values, expected):
    session = load(const(dtype, shape, values))
    np.testing.assert_array_equal(session.run("c:0"), expected, strict=True)
    np.testing.assert_array_equal(load(str(session.graph_def)).run("c:0"), expected, strict=True)


@pytest.mark.parametrize("size", [4, 1 << 40])
def test_an_attr_of_another_op_may_repeat_its_last_value_too(b, session, size):
    b.op("ImageSummary", np.array(b"t", object), np.full([1, 1, 1, 1], np.nan, np.float32), name="y")
    color = b.graph_def.node[-1].attr["bad_color"].tensor
    text_format.Parse(f"dtype: DT_UINT8 tensor_shape {{ dim {{ size: {size} }} }} int_val: 9", color)
    if size > 4:
        with pytest.raises((ValueError, tf.OpError), match="attr 'bad_color' lists too few values"):
            b.session().run("y:0")
        return
    [value] = tf.Summary.FromString(b.session().run("y:0")).value
    assert session.run(tf.image.decode_png(value.image.encoded_image_string)) == 9


def test_a_few_bytes_cannot_ask_for_endless_outputs(b):
    x = b.placeholder("x")
    for _ in range(1000):
        b.op("Unpack", x, num=1_000_000)
    with pytest.raises(ValueError, match="more than 4194304 outputs together"):
        b.session()


@pytest.mark.usefixtures("both_paths")
def test_a_huge_constant_matters_only_if_it_is_fetched():
    session = load(const("DT_FLOAT", [1 << 22, 1 << 22], "float_val: 1") + 'node { name: "n" op: "NoOp" }')
    assert session.run("n") is None
    with pytest.raises(tf.errors.ResourceExhaustedError, match=r"Const 'c': .*needs 64 TiB"):
        session.run("c:0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('node { name: "a" op: "Neg" input: "b" } node { name: "b" op: "Neg" input: "a" }', "cycle: 'a' -> 'b' -> 'a'"),
        ('node { name: "a" op: "NoOp" input: "^a" }', "cycle: 'a' -> 'a'"),
        (
            'node { name: "image" op: "NoOp" } node { name: "b" op: "Neg" input: "imgae" }',
            "Neg 'b' has a dangling .*'image'",
        ),
        ('node { name: "a" op: "NoOp" } node { name: "a" op: "NoOp" }', "duplicate name: .*'a'"),
        ('node { name: "a:0" op: "NoOp" }', "not a valid node name"),
        ('node { name: "a" }', "'a' has no op"),
        (const("DT_FLOAT", [], "") + 'node { name: "b" op: "Neg" input: "c:1" }', "output 1 of Const 'c'"),
        (const("DT_FLOAT", [2], 'tensor_content: "abc"'), "Const 'c': attr 'value': .*needs 8 bytes, but has 3"),
        (const("DT_FLOAT", [-1], ""), "incomplete shape"),
    ],
)
def test_a_broken_structure_fails_the_import(text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({"transpose_a": "yes"}, "attr 'transpose_a' must be a bool, but is a string"),
        ({"T": 1}, "attr 'T' must be a type, but is an int"),
        ({"T": tf.int32}, "input 'a' must be int32, but 'x:0' is float32"),
        ({"transpose_b": True}, "inner dimensions differ"),
    ],
)
def test_a_faulty_node_fails_only_the_runs_that_need_it(b, attrs, message):
    x = b.placeholder("x", shape=[1, 2])
    bad = b.op("MatMul", x, np.ones((2, 3), np.float32), name="bad", **attrs)
    after, beside = b.op("Softmax", bad), b.op("Neg", x, from_a_newer_producer=1)
    session = b.session()
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"MatMul 'bad': {message}"):
        session.run(after, {x: [[1, 2]]})
    assert session.run(beside, {x: [[1, 2]]}).tolist() == [[-1, -2]]


def test_unknown_ops_are_listed_together_and_can_be_fed_past(b):
    b.op("Mystery", name="m")
    b.op("Enigma", b.op("Enigma", "m:0"), name="e")
    y = b.op("Add", b.op("Cast", "m:2", SrcT=tf.int64, DstT=tf.float32), "e:0", T=tf.float32)
    untyped = b.op("Neg", "m:1")
    session = b.session()
    with pytest.raises(tf.errors.NotFoundError, match=r"2 ops .*\n  Enigma, at '.*' and 1 more\n  Mystery, at 'm'"):
        session.run(y)
    assert session.graph.get_tensor_by_name("m:2").dtype == tf.int64
    assert session.run(y, {"m:2": 1, "e:0": 0.5}) == 1.5
    assert session.run(untyped, {"m:1": np.int8(3)}) == np.int8(-3)


def test_a_loop_is_no_cycle():
    session = load(
        const("DT_FLOAT", [], "float_val: 2")
        + """node { name: "merge" op: "Merge" input: ["next", "c"] }
             node { name: "next" op: "NextIteration" input: "merge" }"""
    )
    assert session.run("c:0") == 2
    assert [tensor.name for tensor in session.graph.get_operation_by_name("merge").inputs] == ["next:0", "c:0"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="malformed loop"):
        session.run("next:0")


@pytest.mark.parametrize(
    ("op", "producer", "rank"), [("Placeholder", 0, None), ("Placeholder", 22, 0), ("PlaceholderV2", 0, 0)]
)
def test_an_empty_shape_once_meant_unknown(b, op, producer, rank):
    x = b.op(op, dtype=tf.float32, shape=tf.TensorShape([]))
    b.graph_def.versions.producer = producer
    assert b.session().graph.get_tensor_by_name(x).shape.ndims == rank


def test_scopes_input_map_and_return_elements(b):
    b.op("Neg", b.placeholder("x"), name="y")
    with tf.Session(graph=tf.Graph()) as session:
        assert tf.import_graph_def(b.graph_def) is None
        first = session.graph.get_tensor_by_name("import/y:0")
        y, op = tf.import_graph_def(b.graph_def, {"x:0": first}, ["y:0", "y"])
        assert (y.name, op) == ("import_1/y:0", y.op)
        assert session.run(y, {"import/x:0": 3}) == 3
        names = [tf.import_graph_def(b.graph_def, return_elements=["y"], name="")[0].name for _ in range(2)]
        assert names == ["y", "y_1"]
        with pytest.raises(ValueError, match="'z:0'"):
            tf.import_graph_def(b.graph_def, return_elements=["z:0"])
        with pytest.raises(ValueError, match="input_map: 'z'"):
            tf.import_graph_def(b.graph_def, {"z": y})


def test_what_is_not_understood_survives_a_round_trip():
    graph_def = text_format.Parse(
        """node { name: "f" op: "Mystery" device: "/job:ps" experimental_type { type_id: TFT_ANY }
                  attr { key: "f" value { func { name: "g" } } } attr { key: "none" value { list { } } }
                  attr { key: "q" value { tensor { dtype: DT_VARIANT int_val: 1 } } }
                  attr { key: "r" value { type: DT_FLOAT_REF } } }
           library { function { signature { name: "g" } } } versions { producer: 27 min_consumer: 12 }
           debug_info { files: "a.py" frames_by_id { key: 1 value { line: 3 } } }""",
        tf.GraphDef(),
    )
    unknown_field = b"\xf8\x07\x2a"
    graph_def.MergeFromString(unknown_field)
    graph_def.node[0].MergeFromString(unknown_field)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
        assert graph.as_graph_def() == graph_def
        tf.import_graph_def(graph_def)
        assert len(graph.as_graph_def().library.function) == 1
