"""Published SavedModels, through TF Serving's client and through curl, against TensorFlow's answers."""

import base64
import io
import json
import subprocess

import numpy as np
import pytest

import headrace as tf
from tests.corpus import CORPUS
from tests.serving.server import Server

CASES = {path.parent.name: json.loads(path.read_text()) for path in sorted(CORPUS.glob("*/case.json"))}
SAVED = [name for name, case in CASES.items() if case["format"] == "saved_model"]


def arrays(path, names):
    """Strings are stored joined, with their lengths."""
    stored, found = np.load(path), {}
    for i, name in enumerate(names):
        if f"arr_{i}" in stored:
            found[name] = stored[f"arr_{i}"]
            continue
        stream, lengths = io.BytesIO(stored[f"arr_{i}_bytes"].tobytes()), stored[f"arr_{i}_lengths"]
        found[name] = np.array([stream.read(length) for length in lengths.flat], object).reshape(lengths.shape)
    return found


def by_key(specs, tensors):
    return {key: tensors[spec.name] for key, spec in specs.items() if spec.name in tensors}


def curl(server, suffix, body=None):
    command = ["curl", "-sS", "--noproxy", "*", f"{server.url}/v1/models/default{suffix}", *["-d", "@-"] * bool(body)]
    text = json.dumps(body, default=lambda raw: {"b64": base64.b64encode(raw).decode()})
    return json.loads(subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout)


def as_bytes(item):
    return item.encode() if isinstance(item, str) else base64.b64decode(item["b64"])


def by_curl(_, server, name, inputs, wanted):
    columns = {key: value.tolist() for key, value in inputs.items()}
    answer = curl(server, ":predict", {"signature_name": name, "inputs": columns, "output_filter": list(wanted)})
    assert "outputs" in answer, answer
    outputs = answer["outputs"] if len(wanted) > 1 else dict.fromkeys(wanted, answer["outputs"])
    texts = {
        key: np.vectorize(as_bytes, "O")(np.array(outputs[key], object))
        for key in wanted
        if wanted[key].dtype == object
    }
    return {key: texts[key] if key in texts else np.array(outputs[key], wanted[key].dtype) for key in wanted}


def by_grpc(client, server, name, inputs, wanted):
    fields = {"model_spec": {"name": "default", "signature_name": name}, "output_filter": list(wanted)}
    code, response = client("call", server.target, "Predict", fields, inputs)
    assert code == "OK", response
    return response["arrays"]


def serving(name, *flags):
    return Server(CORPUS / name / CASES[name]["model"], f"--saved_model_tags={','.join(CASES[name]['tags'])}", *flags)


@pytest.mark.parametrize(("ask", "flags"), [(by_grpc, ["--enable_batching"]), (by_curl, [])], ids=["gRPC", "curl"])
@pytest.mark.parametrize("name", [name for name in SAVED if not CASES[name]["targets"]])
def test_predict(client, name, ask, flags):
    case = CASES[name]
    specs = tf.load(CORPUS / name / case["model"], tags=case["tags"]).signatures[case["signature"]]
    inputs = by_key(specs.inputs, arrays(CORPUS / name / "inputs.npz", case["feeds"]))
    wanted = by_key(specs.outputs, arrays(CORPUS / name / "expected.npz", case["fetches"]))
    assert wanted
    with serving(name, *flags) as server:
        for _ in range(case["steps"]):
            outputs = ask(client, server, case["signature"], inputs, wanted)
    for key, expected in wanted.items():
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(outputs[key], expected, case["rtol"], case["atol"], strict=True)
        else:
            np.testing.assert_array_equal(outputs[key], expected, strict=True)


@pytest.mark.parametrize("name", SAVED)
def test_status_and_metadata(client, name):
    spec = {"model_spec": {"name": "default"}}
    with serving(name) as server:
        for status in (curl(server, ""), client("call", server.target, "GetModelStatus", spec)[1]):
            assert status["model_version_status"][0]["state"] == "AVAILABLE"
        asked = spec | {"metadata_field": ["signature_def"]}
        for answer in (curl(server, "/metadata"), client("call", server.target, "GetModelMetadata", asked)[1]):
            assert CASES[name]["signature"] in answer["metadata"]["signature_def"]["signature_def"]


@pytest.mark.parametrize("name", [name for name in SAVED if "half_plus_two" in name])
def test_the_calls_of_tf_servings_manual(client, name):
    examples = [{"features": {"feature": {"x": {"float_list": {"value": [x]}}}}} for x in (1, 2)]
    fields = {"input": {"example_list": {"examples": examples}}}
    results = {
        "regress": {"regressions": [{"value": 2.5}, {"value": 3}]},
        "classify": {"classifications": [{"classes": [{"score": 2.5}]}, {"classes": [{"score": 3}]}]},
    }
    with serving(name) as server:
        assert curl(server, ":predict", {"instances": [1.0, 2.0, 5.0]}) == {"predictions": [2.5, 3.0, 4.5]}
        tasks = []
        for method, listed in (("regress", [2.5, 3]), ("classify", [[["", 2.5]], [["", 3]]])):
            body = {"signature_name": f"{method}_x_to_y", "examples": [{"x": 1.0}, {"x": 2.0}]}
            assert curl(server, f":{method}", body) == {"results": listed}
            spec = {"model_spec": {"name": "default", "signature_name": f"{method}_x_to_y"}}
            assert client("call", server.target, method.title(), spec | fields)[1]["result"] == results[method]
            tasks.append(spec | {"method_name": f"tensorflow/serving/{method}"})
        first, second = client("call", server.target, "MultiInference", {"tasks": tasks} | fields)[1]["results"]
        assert [first["regression_result"], second["classification_result"]] == list(results.values())
