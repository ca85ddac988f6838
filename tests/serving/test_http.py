"""The protocol beneath the routes, and clients that misbehave."""

import contextlib
import gzip
import json
import socket
import subprocess
import time

import pytest

from tests.processes import until
from tests.serving import models
from tests.serving.server import Server, read_response, request_bytes

PREDICT = "/v1/models/default:predict"
BODY, ANSWER = b'{"instances": [1.0, 2.0]}', (200, {"predictions": [2.5, 3.0]})
ENDLESS = {"signature_name": "spin", "inputs": {"count": models.FOREVER, "x": 1}}


@pytest.fixture(scope="module")
def strict(zoo_path):
    with Server(zoo_path, "--max_request_bytes=10000", "--client_timeout_in_ms=500") as server:
        yield server


@pytest.mark.parametrize("header", ["Expect: 100-continue", "Transfer-Encoding: chunked", "Content-Encoding: gzip"])
def test_curl(strict, header):
    command = ["curl", "-sS", "--noproxy", "*", "--expect100-timeout", "600", "-H", header, "--data-binary", "@-"]
    body = gzip.compress(BODY) if "gzip" in header else BODY
    done = subprocess.run([*command, strict.url + PREDICT], input=body, capture_output=True, check=True, timeout=60)
    assert json.loads(done.stdout) == ANSWER[1]


def test_one_connection_takes_many_requests_even_at_once(strict):
    with strict.socket() as connection:
        connection.sendall(b"".join(request_bytes({"inputs": x}) for x in range(50)))
        connection.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.0\r\n\r\n")
        *answers, head, last = connection.makefile("rb").read().split(b"HTTP/1.1 200 OK")[1:]
    assert [json.loads(answer.split(b"\r\n\r\n")[1])["outputs"] for answer in answers] == [x / 2 + 2 for x in range(50)]
    assert head.endswith(b"keep-alive\r\n\r\n")
    assert last.endswith(b"close\r\n\r\nok\n")


def test_a_request_may_come_byte_by_byte(zoo):
    with zoo.socket() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in request_bytes(json.loads(BODY)):
            connection.sendall(bytes([byte]))
            time.sleep(0.001)
        assert read_response(connection) == ANSWER


def test_a_large_body_and_a_large_answer(zoo):
    assert zoo.predict(signature_name="string", inputs="ab" * 10_000_000) == "ab" * 10_000_000


HEAD = b"POST /v1/models/default:predict HTTP/1.1\r\n"


@pytest.mark.parametrize(
    ("sent", "status", "cause"),
    [
        (b"\x16\x03\x01\x02\x00\r\n\r\n", 400, "not HTTP"),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400, "not HTTP/1.1"),
        (HEAD + b"Content-Length: -1\r\n\r\n", 400, "Content-Length"),
        (HEAD + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400, "not HTTP"),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400, "chunk"),
        (HEAD + b"X: " + b"x" * 100_000 + b"\r\n\r\n", 431, "headers"),
        (HEAD + b"Expect: 100-continue\r\nContent-Length: 10001\r\n\r\n", 413, "10000 bytes (--max_request_bytes)"),
        (HEAD + b"Content-Length: 9000000\r\n\r\n" + b" " * 9_000_000, 413, "10000 bytes"),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\n" + (b"400\r\n" + b" " * 1024 + b"\r\n") * 10, 413, "10000 bytes"),
        (HEAD, 408, "stalled"),
        (HEAD + b"Content-Length: 10\r\n\r\n{", 408, "--client_timeout_in_ms"),
    ],
    ids=range(11),
)
def test_a_bad_client_is_told_why(strict, sent, status, cause):
    with strict.socket() as connection:
        connection.sendall(sent)
        actual, answer = read_response(connection)
        assert actual == status
        assert cause in answer["error"]
        assert connection.recv(1) == b""
    assert strict.ask(PREDICT, BODY) == ANSWER


def test_a_client_that_drips_is_cut_off(strict):
    with strict.socket() as connection:
        connection.sendall(HEAD + b"Content-Length: 9000\r\n\r\n")
        for _ in range(20):
            with contextlib.suppress(OSError):
                connection.sendall(b" ")
            time.sleep(0.04)
        assert read_response(connection)[0] == 408


def test_bad_compression(strict):
    def refusal(body, encoding="gzip"):
        return strict.refusal(PREDICT, body, headers={"Content-Encoding": encoding})

    assert "10000 bytes" in refusal(gzip.compress(b" " * 5_000_000))
    assert "Cannot decompress" in refusal(gzip.compress(BODY)[:-12])
    assert "'br'" in refusal(BODY, "br")


def test_stalled_clients_hold_up_nobody(zoo):
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(zoo.socket()).sendall(HEAD + b"Content-Length: 10\r\n\r\n")
        assert zoo.ask(PREDICT, BODY) == ANSWER


def test_a_deadline_and_a_dropped_client_cancel_the_work(zoo_path):
    with Server(zoo_path, "--rest_api_timeout_in_ms=200") as server:
        assert "200 ms" in server.refusal(PREDICT, ENDLESS, 504)
        until(lambda: server.metric("request_count", status="DEADLINE_EXCEEDED") == 1)
    with Server(zoo_path, "--rest_api_timeout_in_ms=0") as server:
        with server.socket() as connection:
            connection.sendall(request_bytes(ENDLESS))
            until(server.is_busy)
        until(lambda: server.metric("request_count", model_name="default", status="CANCELLED") == 1)


def test_overload_is_refused_while_the_probes_are_answered(zoo_path):
    with Server(zoo_path, "--rest_api_num_threads=1", "--max_queued_requests=2") as server:
        with contextlib.ExitStack() as stack:
            for _ in range(4):
                stack.enter_context(server.socket()).sendall(request_bytes(ENDLESS))
            until(lambda: server.metric("request_count", model_name="default", status="UNAVAILABLE") == 1)
            assert "overloaded" in server.refusal(PREDICT, BODY, 503)
            assert server.get("/healthz") == server.get("/readyz") == "ok\n"
        until(lambda: server.ask(PREDICT, BODY) == ANSWER)
