"""Starting, watching and ending a server."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import headrace as tf
from tests.cli.models import fresh_session, save, signature
from tests.processes import free_ports, until
from tests.serving import models
from tests.serving.server import Server, read_response, request_bytes

DEPLOY = Path(__file__).parents[2] / "examples/serving"


def printed_answer(server):
    command = until(lambda: re.search(r"^curl .*\n", server.log(), re.MULTILINE)).group()
    done = subprocess.run(command, shell=True, env={"PATH": os.defpath}, capture_output=True, check=True)
    return json.loads(done.stdout)


@pytest.mark.parametrize("width", [2, 500])
def test_a_frozen_graph_is_served_with_a_command_that_works(tmp_path, width):
    with tf.Graph().as_default() as graph:
        tf.matmul(tf.placeholder(tf.float32, [None, width], "x"), tf.zeros([width, 3]), name="y")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    with Server(tmp_path / "graph.pb", "--model_name", "a 'b'/c") as server:
        assert printed_answer(server) == {"outputs": [[0, 0, 0]]}
        assert "loopback only" in server.log()
        metadata = server.get("/v1/models/a%20%27b%27%2Fc/versions/1/metadata")["metadata"]
        assert list(metadata["signature_def"]["signature_def"]["serving_default"]["inputs"]) == ["x"]


USUAL_PORTS = """
import subprocess, sys
with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True) as server:
    subprocess.run(server.stdout.readline(), shell=True)
    for table in ("tcp", "tcp6"):
        print(*(row.split()[1][-13:] for row in open(f"/proc/net/{table}") if row.split()[3] == "0A"))
    server.terminate()
"""


def test_a_path_is_enough(built, tmp_path, isolated):
    command = [
        *isolated,
        sys.executable,
        "-c",
        USUAL_PORTS,
        built / "cli/headrace",
        "serve",
        models.line(tmp_path / "m", 0),
    ]
    done = subprocess.run(command, env={"PATH": os.defpath}, capture_output=True, text=True, check=True, timeout=60)
    answer, *listening = done.stdout.splitlines()
    assert json.loads(answer) == {"outputs": [1.0]}
    assert sorted(" ".join(listening).split()) == [f"0100007F:{8500:X}", f"0100007F:{8501:X}"]


def test_the_entry_script_of_the_image(built, tmp_path):
    models.line(tmp_path / "models/mine/1")
    (tmp_path / "tensorflow_model_server").symlink_to(built / "cli/headrace")
    environment = {
        "PATH": f"{tmp_path}:{os.defpath}",
        "MODEL_NAME": "mine",
        "MODEL_BASE_PATH": str(tmp_path / "models"),
    }
    with Server("--host=127.0.0.1", command=[DEPLOY / "entrypoint.sh"], env=environment) as server:
        assert server.predict("mine", instances=[1]) == [3]
    (tmp_path / "tensorflow_model_server").unlink()
    (tmp_path / "tensorflow_model_server").symlink_to(shutil.which("echo"))
    done = subprocess.run([DEPLOY / "entrypoint.sh"], env=environment, capture_output=True, text=True, check=True)
    assert {"--host=0.0.0.0", "--port=8500", "--rest_api_port=8501"} < set(done.stdout.split())


def test_flags_of_tf_serving_are_accepted(tmp_path):
    (tmp_path / "session").write_text("intra_op_parallelism_threads: 1 experimental { use_numa_affinity: true }")
    (tmp_path / "monitoring").write_text("prometheus_config { enable: true path: '/m' }")
    flags = ["--num_load_threads=4", "--enable_profiler=false", "--flush_filesystem_caches", "--novel=1"]
    flags += ["--ssl_config_file=", "--platform_config_file=", "--enable_grpc_healthcheck_service=true"]
    flags += ["--tensorflow_session_parallelism=1", "--saved_model_tags=serve", "--enable_batching=false"]
    flags += ["--grpc_channel_arguments=grpc.max_connection_age_ms=60000,grpc.primary_user_agent=x"]
    flags += [
        f"--tensorflow_session_config_file={tmp_path / 'session'}",
        f"--monitoring_config_file={tmp_path / 'monitoring'}",
    ]
    with Server(*flags, f"--model_base_path={models.line(tmp_path / 'base/1').parent}") as server:
        assert server.predict(instances=[1]) == [3]
        for warning in ("--num_load_threads has no effect", "--novel=1 is unknown", "experimental"):
            assert warning in server.log()
        assert "request_count" in server.get("/m")
        assert server.ask("/monitoring/prometheus/metrics")[0] == 404


MODEL = "model_config_list { config { name: 'a' %s } }"


@pytest.mark.parametrize(
    ("arguments", "file", "cause"),
    [
        ([], "", "Name a model"),
        (["absent"], "", "absent"),
        (["file"], "not a graph", "file"),
        (["gs://bucket/model"], "", "Mount the bucket"),
        (["--model_base_path=s3://bucket/model"], "", "Mount the bucket"),
        (["m", "--model_base_path=m"], "", "cannot go with"),
        (["m", "--port=0"], "", "--grpc_socket_path"),
        (["m", "--saved_model_tags=other"], "", "other"),
        (["m", "--use_alts_credentials"], "", "ALTS"),
        (["m", "--grpc_channel_arguments=x"], "", "KEY=VALUE"),
        (["--model_config_file=absent"], "", "absent"),
        (["--model_config_file=file"], "", "no model_config_list"),
        (["--model_config_file=file"], MODEL % "base_pth: '/m'", "base_pth"),
        (["--model_config_file=file"], MODEL % "base_path: 'm'", "absolute"),
        (["--model_config_file=file"], "# Lines end in CR.\r" + MODEL % "base_path: 'm'", "absolute"),
        (["--model_config_file=file"], MODEL % "base_path: '/m'", "exactly one of"),
        (["--model_config_file=file"], MODEL % "base_path: '/m' model_platform: 'x'", "'tensorflow'"),
        (["m", "--batching_parameters_file=file"], "max_batch_size { value: 0 }", "positive"),
        (["m", "--batching_parameters_file=file"], "allowed_batch_sizes: [1, 2]", "end with"),
        (["m", "--ssl_config_file=file"], "server_key: 'x' server_cert: 'y'", "PEM"),
        (["m", "--ssl_config_file=file"], "server_key: 'x' server_cert: 'y' client_verfy: true", "client_verfy"),
    ],
)
def test_a_server_that_cannot_start_says_why(built, tmp_path, arguments, file, cause):
    models.line(tmp_path / "m")
    (tmp_path / "file").write_text(file)
    command = [built / "cli/headrace", "serve", f"--port={free_ports(1)[0]}", "--rest_api_port=0", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, timeout=60)
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]


def test_a_port_that_is_taken(built, zoo):
    for flags in (
        [f"--port={zoo.port}", "--rest_api_port=0"],
        [f"--port={free_ports(1)[0]}", f"--rest_api_port={zoo.rest_port}"],
    ):
        command = [built / "cli/headrace", "serve", "--model_base_path=/absent", *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
        assert (done.returncode, "Address already in use" in done.stderr) == (1, True)


def test_a_graph_touches_no_file_unless_it_is_trusted(tmp_path):
    (tmp_path / "secret").write_text("secret")
    with fresh_session() as session:
        path = tf.placeholder(tf.string, [])
        with tf.control_dependencies([tf.write_file(path, "written")]):
            wrote = tf.identity(path)
        signatures = {
            "read": signature({"x": path}, {"y": tf.read_file(path)}),
            "write": signature({"x": path}, {"y": wrote}),
        }
        folder = save(session, tmp_path / "m", signatures)
    (folder / "own").write_text("own")
    with Server(folder) as server:
        assert server.predict(signature_name="read", inputs=str(folder / "own")) == "own"
        for name, file in (("read", folder / "../secret"), ("write", folder / "new")):
            assert "not trusted" in server.refusal(
                "/v1/models/default:predict", {"signature_name": name, "inputs": str(file)}, 403
            )
    with Server(folder, "--trust", cwd=tmp_path) as server:
        assert server.predict(signature_name="read", inputs=str(tmp_path / "secret")) == "secret"


def test_metrics(zoo_path):
    with Server(zoo_path) as server:
        server.predict(inputs=1)
        server.get("/v1/models/default:regress", {"signature_name": "regress", "examples": [{"x": 1.0}] * 3})
        server.refusal("/v1/models/default:predict", "{")
        server.refusal("/v1/models/invented:predict", "{}", 404)
        assert server.metric("request_count", model_name="default", status="OK") == 2
        assert server.metric("request_count", model_name="default", status="INVALID_ARGUMENT") == 1
        assert server.metric("request_count", model_name="", status="NOT_FOUND") == 1
        assert server.metric("request_latency_count", API="predict", entrypoint="REST") == 1
        assert server.metric("runtime_latency_count", API="Regress", runtime="TF1") == 1
        assert server.metric("request_example_count_total", model="default") == 3
        assert server.metric("headrace_live_versions", model_name="default") == 1
        assert "invented" not in server.get("/monitoring/prometheus/metrics")


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.rest_port)) == 0


def test_sigterm_drains(zoo_path):
    request = request_bytes({"inputs": 2})
    with Server(zoo_path) as server, server.socket() as idle, server.socket() as begun:
        begun.sendall(request[:-1])
        idle.sendall(request)
        assert read_response(idle) == (200, {"outputs": 3})
        server.process.send_signal(signal.SIGTERM)
        until(lambda: not is_listening(server))
        assert idle.recv(1) == b""
        begun.sendall(request[-1:])
        assert read_response(begun) == (200, {"outputs": 3})
        assert server.process.wait(60) == 0
        assert "warning" not in server.log()


def test_sigterm_ends_a_load_and_an_endless_request(zoo_path, tmp_path):
    loading = Server(models.slow_to_load(tmp_path / "m"))
    until(lambda: "the load has begun" in loading.log())
    loading.__exit__(None)
    with Server(zoo_path, "--drain_timeout_in_ms=100") as server, server.socket() as connection:
        connection.sendall(request_bytes({"signature_name": "spin", "inputs": {"count": models.FOREVER, "x": 1}}))
        until(server.is_busy)
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert "still under way" in server.log()


@pytest.mark.usefixtures("virtual_gpus")
def test_on_a_virtual_gpu(zoo_path):
    with Server(zoo_path, "--enable_batching") as server:
        for rows in (1, 3, 3, 3, 1):
            np.testing.assert_array_equal(server.predict(instances=[2] * rows), [3] * rows)
