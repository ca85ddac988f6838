import os
import pickle
import subprocess
from pathlib import Path

import pytest

from tests.peers.asking import PEERS
from tests.serving import models
from tests.serving.server import Server


@pytest.fixture(scope="session")
def zoo_path(tmp_path_factory):
    return models.zoo(tmp_path_factory.mktemp("zoo") / "7").parent


@pytest.fixture(scope="module", params=[[], ["--enable_batching"]], ids=["singly", "batched"])
def zoo(request, zoo_path):
    with Server(zoo_path, *request.param) as server:
        yield server


@pytest.fixture(scope="session")
def client():
    """Calls a function of client.py, in the environment that has TF Serving's own client."""
    if PEERS is None:
        pytest.skip("needs ./dev test --peers")
    command = [PEERS, "-B", "-P", Path(__file__).with_name("client.py")]
    environment = os.environ | {"PYTHONPATH": "", "TF_CPP_MIN_LOG_LEVEL": "3", "no_grpc_proxy": "127.0.0.1,localhost"}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def call(function, *arguments, **options):
            pickle.dump((function, arguments, options), process.stdin)
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
            assert error is None, error
            return result

        yield call
