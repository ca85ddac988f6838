"""The routes, and the rules of JSON."""

import base64
import json
import math
import re

import numpy as np
import pytest

from tests.serving import models
from tests.serving.server import Server

PREDICT = "/v1/models/default:predict"


def test_rows_and_columns(zoo):
    assert zoo.predict(instances=[1.0, 2.0, 5.0]) == [2.5, 3.0, 4.5]  # though it was declared for one number
    assert zoo.predict(instances=[{"x": 1}, {"x": 2}]) == [2.5, 3.0]
    assert zoo.predict(instances=[[1], [2]]) == [[2.5], [3.0]]
    assert zoo.predict(inputs=4) == 4.0
    assert zoo.predict(inputs={"x": [4], "extra": None}, unknown_key=[1]) == [4.0]
    rows = [{"a": [1, 2], "b": 3}, {"b": 6, "a": [4, 5]}]
    assert zoo.predict(signature_name="pair", instances=rows) == [
        {"twice": [2, 4], "next": 4},
        {"twice": [8, 10], "next": 7},
    ]
    assert zoo.predict(signature_name="pair", inputs={"a": [[1, 2]], "b": [3, 4]}) == {
        "twice": [[2, 4]],
        "next": [4, 5],
    }
    assert zoo.predict(signature_name="total", inputs=[[1, 2], [3, 4]]) == 10
    assert zoo.predict(signature_name="float32", inputs=[[], []]) == [[], []]
    assert zoo.get(PREDICT, '{"inputs": 4} and more') == {"outputs": 4.0}
    assert zoo.get(PREDICT, '{"inputs": 4}\r\n'.encode("utf-8-sig")) == {"outputs": 4.0}


def test_an_input_with_a_default_may_be_left_out(zoo):
    assert zoo.predict(signature_name="defaults", instances=[1, 2]) == [8, 9]
    assert zoo.predict(signature_name="defaults", inputs={"x": [1], "count": 1}) == [2]


def test_a_filter_runs_only_what_its_outputs_need(zoo):
    asked = {"signature_name": "spin", "output_filter": ["quick"]}
    assert zoo.predict(inputs={"x": [1], "count": models.FOREVER}, **asked) == [2]
    assert zoo.predict(instances=[{"x": 1}], **asked) == [2]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_survive_the_round_trip(zoo, dtype):
    bits = np.random.default_rng(0).bytes(80_000)
    edges = [0.0, -0.0, 1, 1e4, np.inf, -np.inf, 7.038531e-26, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal]
    x = np.concatenate([np.frombuffer(bits, dtype), np.array(edges, dtype)])
    if dtype == "float32":
        x[0] = np.uint32(0x15AE43FD).view(np.float32)  # whose shortest digits, read as a double, round to its neighbour
    x = x[~np.isnan(x)]
    answer = zoo.predict(signature_name=dtype, instances=x.tolist())
    assert all(isinstance(number, float) for number in answer)
    assert np.array(answer).astype(dtype).tobytes() == x.tobytes()
    assert zoo.predict(signature_name=dtype, instances=answer) == answer
    assert math.isnan(zoo.predict(signature_name=dtype, inputs=math.nan))


@pytest.mark.parametrize("dtype", [name for name in models.TYPES if "int" in name])
def test_integers_keep_their_whole_range(zoo, dtype):
    ends = [int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)]
    assert zoo.predict(signature_name=dtype, instances=ends) == ends
    for beyond in (ends[0] - 1, ends[1] + 1):
        assert f"Input 'x' ({dtype})" in zoo.refusal(PREDICT, {"signature_name": dtype, "inputs": beyond})


def test_strings_and_bytes(zoo):
    texts = ['a"b\\c\n\0', "é😀</script>", ""]
    assert zoo.predict(signature_name="string", instances=texts) == texts
    binary = {"b64": base64.b64encode(b"\xff\x00").decode()}
    assert zoo.predict(signature_name="string", instances=[binary, {"b64": "YQ=="}]) == [binary, "a"]
    assert zoo.predict(signature_name="bytes", inputs="a") == {"b64": "YQ=="}
    assert zoo.predict(signature_name="bool", inputs=[True, False]) == [True, False]


def test_classify_and_regress(zoo):
    examples = [{"x": 1.0}, {"x": [2.0], "n": 10, "word": {"b64": "YQ=="}}]
    assert zoo.get("/v1/models/default:regress", {"signature_name": "regress", "examples": examples}) == {
        "results": [2.5, 13]
    }
    asked = {"signature_name": "classify", "examples": examples, "context": {"n": True, "word": "b"}}
    assert zoo.get("/v1/models/default/versions/7:classify", asked) == {
        "results": [[["b", 3.5], ["1", -3.5]], [["a", 13], ["10", -13]]]
    }


def test_status_metadata_and_the_list(zoo):
    status = [{"version": "7", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}]
    for path in ("/v1/models/default", "/V1/Models/%64efault/versions/007?x=1", "/v1/models/default/labels/any"):
        assert zoo.get(path) == {"model_version_status": status}
    assert zoo.get("/v1/models") == {"models": [{"name": "default", "model_version_status": status, "labels": {}}]}
    metadata = zoo.get("/v1/models/default/metadata")
    assert metadata["model_spec"] == {"name": "default", "signature_name": "", "version": "7"}
    pair = metadata["metadata"]["signature_def"]["signature_def"]["pair"]
    assert pair["method_name"] == "tensorflow/serving/predict"
    assert pair["inputs"]["a"]["dtype"] == "DT_FLOAT"
    assert pair["inputs"]["a"]["tensor_shape"] == {
        "dim": [{"size": "-1", "name": ""}, {"size": "2", "name": ""}],
        "unknown_rank": False,
    }


def of(signature, **body):
    return {"signature_name": signature, **body}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "no body"),
        ('{"instances": [1,', "not JSON"),
        ('{"instances": [1], "other": [,]}', "not JSON: syntax error at byte 29"),
        (b"\xff\xfe", "not JSON"),
        ('{"instances": ' + "[" * 100_000, "nested more than 64 deep"),
        ([1], "must be a JSON object"),
        ({}, "exactly one of"),
        ({"instances": [1], "inputs": 1}, "exactly one of"),
        ({"instances": []}, "not empty"),
        ({"instances": 1}, "must be a list"),
        ({"instances": [[1, 2], [3]]}, "ragged"),
        ({"inputs": [1, [2]]}, "ragged"),
        ({"inputs": [[[0] * 1000] + [0] * 1000] + [0] * 1000}, "ragged"),
        ({"instances": [None]}, "null is not a number"),
        ({"instances": ["1"]}, '"1" is not a number'),
        ({"instances": [{"z": 1}]}, "no input 'z'. It has 'x'"),
        ({"inputs": {"z": 1}}, "needs 'x'"),
        ({"inputs": 1, "signature_name": 1}, "must be a string"),
        ({"inputs": 1, "output_filter": "y"}, "list of names"),
        ({"inputs": 1, "output_filter": ["z"]}, "no output 'z'. It has 'y'"),
        ({"inputs": 1, "output_filter": ["y", "y"]}, "twice"),
        (of("absent", inputs=1), "no signature 'absent'"),
        (of("int32", inputs=1.0), "1.0 is not an integer"),
        (of("bool", inputs=1), "not true or false"),
        (of("string", inputs=1), "not a string"),
        (of("string", inputs={"b64": "!"}), "not base64"),
        (of("complex64", instances=[1]), "use gRPC"),
        (of("pair", instances=[1]), "given by name"),
        (of("pair", instances=[{"a": [1, 2], "b": 1}, {"a": [1, 2]}]), "Instance 1"),
        (of("pair", instances=[{"a": [1, 2, 3], "b": 1}]), r"takes 'a' \(float32\[\?, 2\]\), but was given"),
        (of("total", instances=[[1, 2]]), "cannot be listed by row"),
        (of("pick", instances=[3]), "3"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_prediction_is_refused(zoo, body, cause):
    assert re.search(cause, zoo.refusal(PREDICT, body))


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/models/other:predict", "{}", 404, "Servable not found for request: Latest(other)"),
        ("/v1/models/default/versions/1:predict", "{}", 404, "Specific(default, 1)"),
        ("/v1/models/default/labels/x:predict", "{}", 400, "Unrecognized servable version label: x"),
        ("/v1/models/other", None, 404, "any versions of model other"),
        ("/v1/models/default/versions/1", None, 404, "version 1"),
        ("/v1/models/default/versions/99999999999999999999", None, 400, "too large"),
        ("/v1/models/%ff%0a%22<b>/metadata", None, 404, 'Latest(?\n"<b>)'),
        ("/v1/models/default:Predict", "{}", 400, "must end in"),
        ("/v1/models/default", "{}", 400, "must end in"),
        ("/v1/models/default:predict", None, 400, "GET"),
        ("/v1/other", None, 400, "Malformed"),
        ("/", None, 404, "/v1/models"),
        ("/v1/models/default:regress", of("regress"), 400, "needs 'examples'"),
        ("/v1/models/default:regress", of("regress", examples=[]), 400, "no examples"),
        ("/v1/models/default:regress", of("regress", examples=[1]), 400, "object of features"),
        ("/v1/models/default:regress", of("regress", examples=[{"x": [1.0, 1]}]), 400, "mixes types"),
        ("/v1/models/default:regress", of("regress", examples=[{"x": 1}]), 400, "'x'"),
        ("/v1/models/default:regress", of("classify", examples=[{"x": 1.0}]), 400, "no output called 'outputs'"),
        ("/v1/models/default:classify", {"examples": [{"x": 1.0}]}, 400, "does not take tf.Examples"),
    ],
)
def test_a_bad_route_or_example_is_refused(zoo, path, body, status, cause):
    assert cause in zoo.refusal(path, body, status)


def test_cors_is_off_until_it_is_asked_for(zoo_path):
    for flags, status, allowed in (([], 400, None), (["--rest_api_enable_cors_support"], 200, "*")):
        with Server(zoo_path, *flags) as server, server.connect() as connection:
            for method, body, expected in (("OPTIONS", None, status), ("POST", json.dumps({"inputs": 1}), 200)):
                connection.request(method, PREDICT, body, {"Origin": "https://example.invalid"})
                with connection.getresponse() as response:
                    response.read()
                    assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (expected, allowed)
