import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.serving import models
from tests.serving.server import Server

WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
with socket.socket() as s:
    fcntl.ioctl(s, 0x8914, struct.pack("16sH22x", b"lo", 1))  # up
os.execvp(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture(scope="session")
def zoo_path(tmp_path_factory):
    return models.zoo(tmp_path_factory.mktemp("zoo") / "7").parent


@pytest.fixture(scope="module", params=[[], ["--enable_batching"]], ids=["singly", "batched"])
def zoo(request, zoo_path):
    with Server(zoo_path, *request.param) as server:
        yield server


@pytest.fixture(scope="session")
def isolated():
    """Starts a command in a network namespace of its own, with loopback up, where it may listen on anything."""
    for prefix in (["unshare", "--net"], ["unshare", "--map-root-user", "--net"]) if shutil.which("unshare") else ():
        if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0:
            return [shutil.which("unshare"), *prefix[1:], sys.executable, "-c", WITH_LOOPBACK]
    return pytest.skip("needs a network namespace")


@pytest.fixture(scope="session")
def client():
    """Calls a function of client.py, in the environment that has TF Serving's own client."""
    if "HEADRACE_PEERS_PYTHON" not in os.environ:
        pytest.skip("needs ./dev test --peers")
    command = [os.environ["HEADRACE_PEERS_PYTHON"], "-B", "-P", Path(__file__).with_name("client.py")]
    environment = os.environ | {"PYTHONPATH": "", "TF_CPP_MIN_LOG_LEVEL": "3", "no_grpc_proxy": "127.0.0.1,localhost"}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def call(function, *arguments, **options):
            pickle.dump((function, arguments, options), process.stdin)
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
            assert error is None, error
            return result

        yield call
