"""A real `headrace serve` on loopback, and plain ways to ask it."""

import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.processes import free_ports, is_busy, resident, until


class Server:
    def __init__(self, *arguments, command=None, **options):
        self.port, self.rest_port = free_ports(2)
        self.target, self.url = f"127.0.0.1:{self.port}", f"http://127.0.0.1:{self.rest_port}"
        self.output = tempfile.NamedTemporaryFile()  # noqa: SIM115 (closed by __exit__)
        command = command or [Path(os.environ["HEADRACE_BIN"], "cli/headrace"), "serve"]
        flags = [f"--port={self.port}", f"--rest_api_port={self.rest_port}", "--file_system_poll_wait_seconds=0.02"]
        self.process = subprocess.Popen(
            [*command, *flags, *arguments], stdout=self.output, stderr=self.output, **options
        )

    def __enter__(self):
        until(lambda: "headrace: listening" in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        return self

    def __exit__(self, kind, *_):
        """Whatever the test did, the server must still be there, and end well."""
        self.process.terminate()
        try:
            status = self.process.wait(60)
        finally:
            self.process.kill()
            log = self.log()
            print(log[-20000:])
            self.output.close()
        assert kind is not None or status == 0
        assert kind is not None or "still under way" not in log or "--drain_timeout_in_ms" in str(self.process.args)

    def log(self):
        return Path(self.output.name).read_text(errors="replace")

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.rest_port, timeout=60))

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.rest_port), timeout=60)

    def ask(self, path, body=None, headers=None, method=None):
        """Gives the status, and the body: parsed if it is JSON."""
        with self.connect() as connection:
            body = body if isinstance(body, bytes | str | None) else json.dumps(body)
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
            return parsed(connection.getresponse())

    def get(self, path, body=None):
        status, answer = self.ask(path, body)
        assert status == 200, answer
        return answer

    def predict(self, model="default", **body):
        answer = self.get(f"/v1/models/{model}:predict", body)
        return answer["predictions" if "instances" in body else "outputs"]

    def refusal(self, path, body=None, status=400, **options):
        actual, answer = self.ask(path, body, **options)
        assert actual == status, answer
        return answer["error"]

    def statuses(self, model="default"):
        answer = self.ask(f"/v1/models/{model}")[1]
        return {int(entry["version"]): entry for entry in answer.get("model_version_status", [])}

    def live(self, model="default"):
        return {version for version, entry in self.statuses(model).items() if entry["state"] == "AVAILABLE"}

    def failure(self, version, model="default"):
        """Waits for it."""
        return until(lambda: self.statuses(model).get(version, {}).get("status", {}).get("error_message"))

    def metric(self, name, **labels):
        """The sum over the series that have these labels."""
        text = self.get("/monitoring/prometheus/metrics")
        series = re.findall(rf"^(?::tensorflow:serving:)?{name}(\{{.*\}})? (\S+)$", text, re.MULTILINE)
        return sum(float(value) for own, value in series if all(f'{k}="{v}"' in own for k, v in labels.items()))

    def resident_bytes(self):
        return resident(self.process)

    def is_busy(self):
        return is_busy(self.process)


def parsed(response):
    text = response.read().decode()
    return response.status, json.loads(text) if response.getheader("Content-Type") == "application/json" else text


def read_response(connection, method="POST"):
    response = http.client.HTTPResponse(connection, method=method)
    response.begin()
    return parsed(response)


def request_bytes(body, model="default"):
    body = json.dumps(body).encode()
    return b"POST /v1/models/%s:predict HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (model.encode(), len(body), body)
