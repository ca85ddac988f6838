"""Tasks in network namespaces of their own, as on separate machines, with a cable that can be pulled."""

import os
import shutil
import subprocess
import sys

import pytest

# It runs in the first host, with the client and the worker, and makes the second, for the ps.
SCRIPT = """
import subprocess, sys
import numpy as np
import headrace as tf

def task(job, *prefix):
    flags = ["--cluster=ps=192.0.2.2:2222", "--cluster=worker=192.0.2.1:2222", f"--job={job}"]
    process = subprocess.Popen([*prefix, sys.argv[1], "worker", *flags], stdout=subprocess.PIPE)
    started.append(process)
    assert process.stdout.readline()

def ip(*commands, prefix=()):
    for command in commands:
        subprocess.run([*prefix, "ip", *command.split()], check=True)

host = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
started = [subprocess.Popen(host, stdin=subprocess.PIPE, stdout=subprocess.PIPE)]
try:
    started[0].stdout.readline()
    there = ["nsenter", f"--net=/proc/{started[0].pid}/ns/net"]
    ip(f"link add near type veth peer name far netns {started[0].pid}")
    ip("addr add 192.0.2.1/24 dev near", "link set near up")
    ip("link set lo up", "addr add 192.0.2.2/24 dev far", "link set far up", prefix=there)
    task("worker")
    task("ps", *there)
    with tf.device("/job:ps"):
        weights = tf.Variable(np.arange(1e6))
    total = tf.reduce_sum(weights)
    session = tf.Session("grpc://192.0.2.1:2222")
    session.run(weights.initializer)
    print(session.run(total))
    ip("link set far down", prefix=there)
    try:
        session.run(total)
    except tf.errors.UnavailableError as error:
        print("/job:ps/task:0" in error.message)
    ip("link set far up", prefix=there)
    for attempt in range(5):  # the worker may find out about its own link only now
        try:
            print(session.run(total))
            break
        except tf.errors.UnavailableError:
            pass
finally:
    for process in started:
        process.kill()
"""


@pytest.mark.skipif(not (shutil.which("ip") and shutil.which("nsenter")), reason="needs iproute2")
def test_a_partition_is_an_error_and_the_session_outlives_it(built, isolated):
    command = [*isolated, sys.executable, "-B", "-c", SCRIPT, built / "cli/headrace"]
    environment = os.environ | {"HEADRACE_CLUSTER_TOKEN": "secret"}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True, timeout=200)
    assert done.stdout.split() == ["499999500000.0", "True", "499999500000.0"]
