"""Runs scripts in the peers' Python, which has TensorFlow. `./dev test --peers` provides it."""

import io
import os
import pickle
import subprocess
from pathlib import Path

import pytest

PEERS = os.environ.get("HEADRACE_PEERS_PYTHON")
needs_peers = pytest.mark.skipif(PEERS is None, reason="needs ./dev test --peers")


def in_tensorflow(script, *arguments, **variables):
    """Gives what it prints. It must succeed, and cannot import Headrace."""
    env = os.environ | {"PYTHONPATH": "", "TF_CPP_MIN_LOG_LEVEL": "2"} | variables
    command = [PEERS, "-B", script, *arguments]
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def ask_tensorflow(jobs):
    """A job is a serialized GraphDef, fetches, feeds and perhaps an initializer. It gives results or an error."""
    script = Path(__file__).with_name("run_in_tensorflow.py")
    env = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0"}  # with AVX-512 it would take other kernels, which round otherwise
    answers = []
    while len(answers) < len(jobs):
        done = subprocess.run(
            [PEERS, "-I", script],
            input=pickle.dumps(jobs[len(answers) :]),
            stdout=subprocess.PIPE,
            env=env,
            check=False,
        )
        assert done.returncode <= 0, "the script itself failed"
        stream = io.BytesIO(done.stdout)
        while stream.tell() < len(done.stdout):
            answers.append(pickle.load(stream))
        if len(answers) < len(jobs):
            answers.append(f"TensorFlow died of signal {-done.returncode}")
    return answers
