"""Every call, by TF Serving's own client."""

import base64
import json
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.peers.asking import PEERS
from tests.processes import certificate, until
from tests.serving import models
from tests.serving.server import Server

ENDLESS = {"count": np.int64(models.FOREVER), "x": np.float32([1])}


def spec(signature="", name="default", **more):
    return {"model_spec": {"name": name, "signature_name": signature, **more}}


def example(**features):
    kinds = {float: "float_list", int: "int64_list"}
    return {"features": {"feature": {name: {kinds[type(x)]: {"value": [x]}} for name, x in features.items()}}}


EXAMPLES = {"input": {"example_list": {"examples": [example(x=1.0), example(x=2.0, n=3)]}}}


def answer(client, server, *arguments, **options):
    code, response = client("call", server.target, *arguments, **options)
    assert code == "OK", response
    return response


def test_predict(client, zoo):
    response = answer(client, zoo, "Predict", spec(), {"x": np.float32([1, 2, 5])})
    assert response["model_spec"] == {"name": "default", "version": "7", "signature_name": "serving_default"}
    assert response["outputs"] == {
        "y": {"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": "3"}]}, "float_val": [2.5, 3.0, 4.5]}
    }
    lazy = answer(client, zoo, "Predict", spec("spin", version=7) | {"output_filter": ["quick"]}, ENDLESS)
    assert list(lazy["outputs"]) == ["quick"]


@pytest.mark.parametrize("as_content", [False, True])
def test_every_type_and_shape(client, zoo_path, as_content):
    with Server(zoo_path, f"--enable_serialization_as_tensor_content={str(as_content).lower()}") as server:
        for dtype in [*models.TYPES, "complex64", "string"]:
            for shape in [(), (0, 2), (1,), (2, 3), (3000,)]:
                x = np.random.default_rng(0).integers(0, 100, shape)
                x = np.array(x.astype(bytes), object) if dtype == "string" else x.astype(dtype)
                response = answer(client, server, "Predict", spec(dtype), {"x": x})
                np.testing.assert_array_equal(response["arrays"]["y"], x, strict=True)
                assert ("tensor_content" in response["outputs"]["y"]) == (
                    as_content and x.size > 0 and dtype != "string"
                )


def test_classify_regress_and_both(client, zoo):
    regressions = {"regressions": [{"value": 2.5}, {"value": 6.0}]}
    assert answer(client, zoo, "Regress", spec("regress") | EXAMPLES)["result"] == regressions
    classes = answer(client, zoo, "Classify", spec("classify") | EXAMPLES)["result"]
    assert classes["classifications"][1] == {"classes": [{"label": "no", "score": 6.0}, {"label": "3", "score": -6.0}]}
    tasks = [spec(name) | {"method_name": f"tensorflow/serving/{name}"} for name in ("regress", "classify")]
    first, second = answer(client, zoo, "MultiInference", {"tasks": tasks} | EXAMPLES)["results"]
    assert (first["regression_result"], second["classification_result"]) == (regressions, classes)
    shared = {"examples": [example(x=1.0), example(x=2.0, n=3)], "context": example(n=1)}
    response = answer(client, zoo, "Regress", spec("regress") | {"input": {"example_list_with_context": shared}})
    assert response["result"] == {"regressions": [{"value": 3.5}, {"value": 6.0}]}


def test_metadata_status_health_and_reflection(client, zoo):
    metadata = answer(client, zoo, "GetModelMetadata", spec() | {"metadata_field": ["signature_def"]})["metadata"]
    assert metadata["signature_def"]["signature_def"]["pair"]["inputs"]["b"]["dtype"] == "DT_INT64"
    assert answer(client, zoo, "GetModelStatus", spec()) == {
        "model_version_status": [{"version": "7", "state": "AVAILABLE", "status": {}}]
    }
    for service in ("", "ModelService", "PredictionService", "tensorflow.serving.PredictionService"):
        assert client("health", zoo.target, service) == "SERVING"
    assert client("reflect", zoo.target) == {
        "tensorflow.serving.ModelService": {"GetModelStatus", "HandleReloadConfigRequest"},
        "tensorflow.serving.PredictionService": {
            "Predict",
            "Classify",
            "Regress",
            "MultiInference",
            "GetModelMetadata",
        },
    }


def tensor(*sizes, signature="float32", dtype="DT_FLOAT", **values):
    shape = {"dim": [{"size": size} for size in sizes]}
    return spec(signature) | {"inputs": {"x": {"dtype": dtype, "tensor_shape": shape, **values}}}


def task(signature, method="regress", name="default"):
    return spec(signature, name) | {"method_name": f"tensorflow/serving/{method}"}


def test_a_short_list_repeats_its_last_value(client, zoo):
    assert answer(client, zoo, "Predict", tensor(2000, float_val=[1, 2]))["arrays"]["y"].sum() == 3999


@pytest.mark.parametrize(
    ("method", "fields", "code", "cause"),
    [
        ("Predict", {}, "INVALID_ARGUMENT", "names no model"),
        ("Predict", spec(name="other"), "NOT_FOUND", "Latest(other)"),
        ("Predict", spec(name="x" * 100_000), "NOT_FOUND", "xxx..."),
        ("Predict", spec(version=1), "NOT_FOUND", "Specific(default, 1)"),
        ("Predict", spec(version_label="x"), "INVALID_ARGUMENT", "label"),
        ("Predict", spec("absent"), "FAILED_PRECONDITION", "'absent'"),
        ("Predict", spec(), "INVALID_ARGUMENT", "needs 'x'"),
        ("Predict", spec() | {"inputs": {"z": {}}}, "INVALID_ARGUMENT", "no input 'z'"),
        ("Predict", tensor() | {"output_filter": ["z"]}, "INVALID_ARGUMENT", "no output 'z'"),
        ("Predict", tensor(1, dtype="DT_INT32"), "INVALID_ARGUMENT", "but was given int32"),
        ("Predict", tensor(1, dtype="DT_RESOURCE"), "INVALID_ARGUMENT", "its type"),
        ("Predict", tensor(1, dtype="DT_INVALID"), "INVALID_ARGUMENT", "its type"),
        (
            "Predict",
            tensor(3, tensor_content=base64.b64encode(bytes(8)).decode()),
            "INVALID_ARGUMENT",
            "needs 12 bytes",
        ),
        ("Predict", tensor(1, float_val=[1, 2]), "INVALID_ARGUMENT", "2 values"),
        ("Predict", tensor(1, int_val=[1]), "INVALID_ARGUMENT", "values of another"),
        ("Predict", tensor(-1), "INVALID_ARGUMENT", "incomplete"),
        ("Predict", tensor(2**20, 2**20, float_val=[1]), "INVALID_ARGUMENT", "--max_request_bytes"),
        ("Predict", tensor(0, 2**40, 2**40), "INVALID_ARGUMENT", "too large"),
        (
            "Predict",
            tensor(10**6, signature="string", dtype="DT_STRING", string_val=["A" * 4000]),
            "INVALID_ARGUMENT",
            "limit",
        ),
        ("Regress", spec("regress"), "INVALID_ARGUMENT", "no examples"),
        ("Classify", spec("regress") | EXAMPLES, "INVALID_ARGUMENT", "'classes' or 'scores'"),
        ("MultiInference", EXAMPLES, "INVALID_ARGUMENT", "no tasks"),
        ("MultiInference", {"tasks": [task("regress")] * 2} | EXAMPLES, "INVALID_ARGUMENT", "Two tasks"),
        ("MultiInference", {"tasks": [task("regress"), task("", name="b")]}, "INVALID_ARGUMENT", "one model"),
        ("MultiInference", {"tasks": [task("regress", "predict")]}, "UNIMPLEMENTED", "method_name"),
        ("GetModelMetadata", spec(), "INVALID_ARGUMENT", "metadata_field"),
        ("GetModelMetadata", spec() | {"metadata_field": ["x"]}, "INVALID_ARGUMENT", "'x'"),
        ("GetModelStatus", spec(name="other"), "NOT_FOUND", "other"),
        ("HandleReloadConfigRequest", {}, "INVALID_ARGUMENT", "model_config_list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_call_is_refused(client, zoo, method, fields, code, cause):
    actual, message = client("call", zoo.target, method, fields)
    assert actual == code, message
    assert cause in message


def test_limits_and_a_unix_socket(client, zoo_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    with Server(zoo_path, "--port=0", f"--grpc_socket_path={path}", "--max_request_bytes=1000") as server:
        server.target = f"unix:{path}"
        assert (
            client("call_with_bytes", server.target, "/tensorflow.serving.PredictionService/Predict", b"\xff") != "OK"
        )
        code, message = client("call", server.target, "Predict", spec(), {"x": np.float32(range(1000))})
        assert (code, "1000" in message) == ("RESOURCE_EXHAUSTED", True)
        assert answer(client, server, "Predict", spec(), {"x": np.float32(2)})["arrays"]["y"] == 3
        assert reload(client, server, {"name": "default", "base_path": str(zoo_path)})[0] == "OK"


def test_method_names_are_checked_if_that_is_asked_for(client, zoo_path):
    with Server(zoo_path, "--enable_signature_method_name_check") as server:
        assert "has the method" in client("call", server.target, "Regress", spec("classify") | EXAMPLES)[1]
        answer(client, server, "Regress", spec("regress") | EXAMPLES)


def test_a_deadline_cancels_the_work_and_overload_is_refused(client, zoo_path):
    with Server(zoo_path, "--grpc_max_threads=1", "--max_queued_requests=0", "--drain_timeout_in_ms=0") as server:
        assert client("call", server.target, "Predict", spec("spin"), ENDLESS, timeout=1)[0] == "DEADLINE_EXCEEDED"
        until(lambda: not server.is_busy())
        client("start_load", server.target, spec("spin"), ENDLESS, threads=1, once=True)
        until(server.is_busy)
        assert client("call", server.target, "Predict", spec(), {"x": np.float32(2)})[0] == "UNAVAILABLE"
        answer(client, server, "GetModelStatus", spec())
    assert client("stop_load") == {"UNAVAILABLE": 1}


@pytest.mark.unsanitized("the call outlasts the drain")
def test_a_call_under_way_is_answered_before_the_server_ends(client, zoo_path):
    with Server(zoo_path) as server:
        client(
            "start_load", server.target, spec("spin"), ENDLESS | {"count": np.int64(5_000_000)}, threads=1, once=True
        )
        until(server.is_busy)
    assert client("stop_load") == {"OK": 1}


def reload(client, server, *configs, **options):
    listed = [{"model_platform": "tensorflow"} | config for config in configs]
    fields = {"config": {"model_config_list": {"config": listed}}}
    return client("call", server.target, "HandleReloadConfigRequest", fields, **options)


def test_reloading_the_config(client, tmp_path):
    base = models.line(tmp_path / "base/1", 1).parent
    models.line(base / "2", 2)
    both = {"name": "b", "base_path": str(base), "model_version_policy": {"all": {}}}
    with Server(base) as server:
        for bad, cause in (([both, both], "twice"), ([both | {"base_path": "gs://x/y"}], "Mount the bucket")):
            code, message = reload(client, server, *bad)
            assert (code, cause in message, server.live()) == ("INVALID_ARGUMENT", True, {2})
        assert reload(client, server, both | {"version_labels": {"old": 1}}) == ("OK", {"status": {}})
        assert (server.live("b"), server.live()) == ({1, 2}, set())
        assert (
            answer(client, server, "Predict", spec(name="b", version_label="old"), {"x": np.float32(1)})["arrays"]["y"]
            == 2
        )
        assert reload(client, server, both | {"version_labels": {"old": 9}})[0] == "FAILED_PRECONDITION"
        assert server.predict("b/labels/old", inputs=1) == 2
        name = 'c"\nheadrace: forged'
        assert reload(client, server, both, {"name": name, "base_path": str(tmp_path / "absent")})[0] == "NOT_FOUND"
        assert server.live("b") == {1, 2}
        assert "\nheadrace: forged" not in server.log()
        assert reload(client, server, {"name": name, "base_path": str(base)})[0] == "OK"
        assert 'model_name="c\\"\\nheadrace: forged"' in server.get("/monitoring/prometheus/metrics")


def tls_config(path, **fields):
    path.write_text(
        "".join(f"{name}: {json.dumps(x.decode() if isinstance(x, bytes) else x)}\n" for name, x in fields.items())
    )
    return f"--ssl_config_file={path}"


def test_tls(client, zoo_path, tmp_path):
    (key, cert), friend, stranger = (certificate(tmp_path, name) for name in ("server", "friend", "stranger"))
    flag = tls_config(tmp_path / "tls", server_key=key, server_cert=cert, custom_ca=friend[1], client_verify=True)
    with Server(zoo_path, flag) as server:
        answer(client, server, "GetModelStatus", spec(), tls=(cert, *friend))
        for tls in (None, (cert,), (cert, *stranger)):
            assert client("call", server.target, "GetModelStatus", spec(), tls=tls)[0] == "UNAVAILABLE"


# It runs in a network namespace of its own, whose loopback device also has an address that is not loopback.
FROM_ELSEWHERE = """
import fcntl, pickle, socket, struct, subprocess, sys
sys.path.insert(0, sys.argv[1])
import client
with socket.socket() as s:
    fcntl.ioctl(s, 0x8916, struct.pack("16sHH4s16x", b"lo:1", socket.AF_INET, 0, socket.inet_aton("192.0.2.1")))
for command, tls in pickle.load(sys.stdin.buffer):
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as server:
        next(line for line in server.stderr if "listening" in line)
        config = {"config": {"model_config_list": {}}}
        print(client.call("192.0.2.1:8500", "HandleReloadConfigRequest", config, tls=tls)[0])
        server.terminate()
"""


@pytest.mark.usefixtures("client")
def test_a_config_from_elsewhere_needs_a_verified_certificate(built, zoo_path, tmp_path, isolated):
    (key, cert), friend = certificate(tmp_path, "server", "192.0.2.1"), certificate(tmp_path, "friend")
    plain = [str(built / "cli/headrace"), "serve", str(zoo_path)]
    exposed, files = [*plain, "--host", "0.0.0.0"], {"server_key": key, "server_cert": cert, "custom_ca": friend[1]}
    cases = [
        (plain, None),
        (exposed, None),
        ([*exposed, tls_config(tmp_path / "a", **files)], (cert, *friend)),
        ([*exposed, tls_config(tmp_path / "b", **files, client_verify=True)], (cert, *friend)),
    ]
    command = [*isolated, PEERS, "-B", "-c", FROM_ELSEWHERE, Path(__file__).parent]
    env = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    done = subprocess.run(command, input=pickle.dumps(cases), env=env, stdout=subprocess.PIPE, check=True, timeout=300)
    assert done.stdout.decode().split() == ["UNAVAILABLE", "PERMISSION_DENIED", "PERMISSION_DENIED", "OK"]
