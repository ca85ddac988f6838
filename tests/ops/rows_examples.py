import numpy as np

import headrace as tf
from headrace.proto import example_pb2
from tests.ops.table import Error, Row

FLOAT, INT, TEXT = tf.float32, tf.int64, tf.string
NO_TEXT = np.array([], object)
i64 = np.int64


def feature(values):
    if values is None:
        return {}
    kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])] if values else "int64_list"
    return {kind: {"value": values}}


def features(values):
    return {"feature": {key: feature(items) for key, items in values.items()}}


def example(**values):
    return example_pb2.Example(features=features(values)).SerializeToString()


def sequence(context, **lists):
    lists = {key: {"feature": [feature(step) for step in steps]} for key, steps in lists.items()}
    return example_pb2.SequenceExample(
        context=features(context), feature_lists={"feature_list": lists}
    ).SerializeToString()


def text(*items):
    return np.array(items, object)


def shapes(*sizes):
    return tuple(map(tf.TensorShape, sizes))


def one_dense(records, default, shape, expected, names=NO_TEXT, **options):
    """Reads the feature "x"."""
    lists = {"sparse_types": (), "ragged_value_types": (), "ragged_split_types": ()}
    inputs = [np.array(records, object), names, NO_TEXT, text(b"x"), NO_TEXT, default]
    return Row("ParseExampleV2", inputs, expected, num_sparse=0, dense_shapes=shapes(shape), **lists, **options)


def example_rows():
    batch = text(example(x=[1.0, 2.0], id=[7, -1], w=[b"a"]), b"", example(w=[b"b", b"c"], id=[], other=[0]))
    words = i64([[0, 0], [2, 0], [2, 1]]), text(b"a", b"b", b"c"), i64([3, 2])
    dense = [[1.0, 2.0], [8.0, 9.0], [8.0, 9.0]]
    attrs = {"sparse_types": (TEXT,), "dense_shapes": shapes([2]), "Tdense": (FLOAT,)}
    yield Row("ParseExample", [batch, NO_TEXT, b"w", b"x", [8.0, 9.0]], (*words, dense), Nsparse=1, Ndense=1, **attrs)
    ragged = {"num_sparse": 1, "ragged_value_types": (INT,), "ragged_split_types": (tf.int32,), **attrs}
    rest = [NO_TEXT, text(b"w"), text(b"x"), text(b"id"), [8.0, 9.0]]
    yield Row("ParseExampleV2", [batch, *rest], (*words, dense, i64([7, -1]), [0, 2, 2, 2]), **ragged)
    single = i64([[0]]), text(b"a"), i64([1]), [1.0, 2.0]
    yield Row("ParseExampleV2", [np.array(batch[0], object), *rest], (*single, i64([7, -1])), **ragged)
    keys = {"sparse_keys": ("w",), "dense_keys": ("x",), "num_sparse": 1}
    yield Row("ParseSingleExample", [np.array(batch[0], object), np.float32([])], single, **keys, **attrs)

    yield one_dense([example(x=[1, 2, 3, 4]), b""], i64(9), [None, 2], i64([[[1, 2], [3, 4]], [[9, 9], [9, 9]]]))
    yield one_dense([example(x=None)], i64(5), [], i64([5]))
    yield one_dense([example(x=[1]) + example(x=[2])], i64([]), [], i64([2]))
    unpacked = b"\n\x0d\n\x0b\n\x01x\x12\x06\x1a\x04\x08\x05\x08\x06"
    yield one_dense([unpacked], i64([]), [2], i64([[5, 6]]))
    yield one_dense([], i64([]), [2], np.zeros([0, 2], i64))

    good = example(x=[1])
    yield one_dense([good, b""], i64([]), [], Error("example 1, feature 'x': it is missing, and has no default"))
    yield one_dense([good, example(x=[1.0])], i64(0), [], Error("example 1, feature 'x': it holds float32 .* int64"))
    yield one_dense([good], i64([]), [2], Error(r"example 0 \('a'\), .* 1 values, but the shape \[2\]"), text(b"a"))
    yield one_dense([good], i64(0), [None, 2], Error("example 0, feature 'x': it has 1 values, which do not fill"))
    yield one_dense([good, good[:-1]], i64(0), [], Error("example 1 is not a serialized Example"))
    yield one_dense([good[:-1] + b"\x80"], i64(0), [], Error("example 0, feature 'x': its bytes are damaged"))
    yield one_dense([good], i64([1, 2]), [1], Error("has a default of shape"))
    yield one_dense([good], i64([]), [None], Error("needs one value to be padded with"))


def sequence_rows():
    first = sequence({"c": [4.0]}, d=[[1.0], [2.0]], s=[[b"a", b"b"], None, [b"c"]])
    batch, default = text(first, sequence({})), np.float32(6)
    attrs = {
        "Tcontext_dense": (FLOAT,),
        "context_dense_shapes": shapes([]),
        "Nfeature_list_sparse": 1,
        "feature_list_sparse_types": (TEXT,),
        "Nfeature_list_dense": 1,
        "feature_list_dense_types": (FLOAT,),
        "feature_list_dense_shapes": shapes([]),
    }
    letters = text(b"a", b"b", b"c")

    def single(record, optional, expected):
        inputs = [np.array(record, object), optional, b"c", b"s", b"d", default, b""]
        return Row("ParseSingleSequenceExample", inputs, expected, Ncontext_dense=1, **attrs)

    yield single(first, NO_TEXT, (4.0, i64([[0, 0], [0, 1], [2, 0]]), letters, i64([3, 2]), [1.0, 2.0]))
    yield single(b"", text(b"d"), (default, np.zeros([0, 2], i64), NO_TEXT, i64([0, 0]), np.float32([])))
    yield single(b"", NO_TEXT, Error("example 0, feature list 'd': it is missing"))
    yield single(sequence({}, d=[[1.0], [1]]), NO_TEXT, Error("feature list 'd': step 1: it holds int64"))

    sparse = i64([[0, 0, 0], [0, 0, 1], [0, 2, 0]]), letters, i64([2, 3, 2])
    expected = [4.0, 6.0], *sparse, [[1.0, 2.0], [0.0, 0.0]], i64([2, 0])
    keys = {"context_sparse_keys": (), "context_dense_keys": ("c",), "feature_list_dense_missing_assumed_empty": ("d",)}
    keys |= {"feature_list_sparse_keys": ("s",), "feature_list_dense_keys": ("d",), "Ncontext_dense": 1}
    yield Row("ParseSequenceExample", [batch, NO_TEXT, default], expected, **keys, **attrs)
    inputs = [batch, NO_TEXT, NO_TEXT, text(b"c"), NO_TEXT, text(b"s"), text(b"d"), NO_TEXT, [True], default]
    yield Row("ParseSequenceExampleV2", inputs, expected, **attrs)
    inputs = [batch, NO_TEXT, NO_TEXT, NO_TEXT, text(b"c"), NO_TEXT, NO_TEXT, text(b"s"), np.zeros(0, bool)]
    yield Row(
        "ParseSequenceExampleV2",
        inputs,
        ([4.0], i64([0, 1, 1]), letters, [0, 3, 3], [0, 2, 2, 3]),
        context_ragged_value_types=(FLOAT,),
        context_ragged_split_types=(INT,),
        feature_list_ragged_value_types=(TEXT,),
        feature_list_ragged_split_types=(tf.int32,),
    )


def record_rows():
    lines = [b'1,2.5,"a,""b"""', b" 3,,"]
    yield Row("DecodeCSV", [lines, np.int32([]), [9.0], b"z"], ([1, 3], [2.5, 9.0], text(b'a,"b"', b"z")))
    options = {"field_delim": ";", "use_quote_delim": False, "na_value": "?", "select_cols": [0, 2]}
    yield Row("DecodeCSV", [b'"a;b;?;c', NO_TEXT, i64(4)], (np.array(b'"a', object), i64(4)), **options)
    yield Row("DecodeCSV", [[b"1", b"x"], 0], Error("record 1: field 0 is not a valid int32"))
    yield Row("DecodeCSV", [[b"1,2"], 0], Error("record 0: it has 2 fields, but 1 are expected"))
    yield Row("DecodeCSV", [[b"1,"], 0, np.int32([])], Error("field 1 is missing, and has no default"))
    yield Row("DecodeCSV", [[b'"a'], b""], Error("closing quote is missing"))

    pair = np.array(b"\x08\x03\x12\x04\x12\x02\x08\x02\x22\x08\x01\x00\x00\x00\x02\x00\x00\x00", object)
    yield Row("SerializeTensor", [[1, 2]], pair)
    yield Row("SerializeTensor", [b"a"], np.array(b"\x08\x07\x12\x00B\x01a", object))
    yield Row("ParseTensor", [pair], [1, 2], out_type=tf.int32)
    brief = tf.make_tensor_proto(1.5, shape=[2000]).SerializeToString()
    yield Row("ParseTensor", [np.array(brief, object)], np.full(2000, 1.5), out_type=FLOAT)
    yield Row("ParseTensor", [pair], Error("the tensor is int32, but float32 is expected"), out_type=FLOAT)
    yield Row("ParseTensor", [b"nonsense"], Error("not a serialized TensorProto"), out_type=FLOAT)


def rows():
    for family in [example_rows, sequence_rows, record_rows]:
        yield from family()
