"""Training on parameter servers goes on from the last checkpoint, whichever process is killed."""

import json
import re
import subprocess
import sys

import pytest

import headrace as tf
from tests.distributed.clusters import Processes
from tests.processes import until

# It trains until the file `enough` appears. Each step adds 1 to the step and to each element of a sharded table.
TRAINER = """
import json, os, sys, time
import headrace as tf
cluster, index, folder = json.loads(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
server = tf.train.Server(cluster, "worker", index)
with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device=f"/job:worker/task:{index}")):
    step = tf.train.create_global_step()
    halves = tf.fixed_size_partitioner(2)
    table = tf.get_variable("table", [6, 2], initializer=tf.zeros_initializer(), partitioner=halves)
    loss = -tf.reduce_sum(tf.nn.embedding_lookup(table, tf.range(6)))
    train = tf.train.GradientDescentOptimizer(1).minimize(loss, step)
with tf.train.MonitoredTrainingSession(server.target, index == 0, folder, save_checkpoint_steps=20) as session:
    while not os.path.exists(f"{folder}/enough"):
        print(session.run([train, step])[1], flush=True)
        time.sleep(0.002)
"""


@pytest.mark.parametrize("victim", ["chief", "worker", "ps"])
def test_training_resumes_after_a_kill(tmp_path, victim):
    def trainer(index):
        log = tmp_path / f"{index}.log"
        command = [sys.executable, "-B", "-c", TRAINER, json.dumps(cluster.cluster), str(index), tmp_path]
        with log.open("w") as file:
            process = cluster.enter_context(subprocess.Popen(command, stdout=file))
        cluster.callback(process.kill)
        return process

    def steps(index):
        return list(map(int, re.findall(r"(\d+)\n", (tmp_path / f"{index}.log").read_text())))

    def saved_step():
        return int((tf.train.latest_checkpoint(tmp_path) or "-0").rsplit("-")[-1])

    with Processes(ps=2, worker=2) as cluster:
        trainers = [trainer(0), trainer(1)]
        servers = [cluster.start("ps", 0), cluster.start("ps", 1)]
        until(lambda: saved_step() >= 60 and steps(1))
        saved, seen = saved_step(), [len(steps(0)), len(steps(1))]
        index = {"chief": 0, "worker": 1}.get(victim)
        process = servers[1] if index is None else trainers[index]
        process.kill()
        process.wait()
        if index is None:
            cluster.start("ps", 1)
        else:
            trainers[index], seen[index] = trainer(index), 0
        later = saved_step() + 100
        until(lambda: all(steps(i)[-1:] > [later] for i in range(2)) and saved_step() > later, 90)
        assert min(steps(0)[seen[0] :]) >= saved
        (tmp_path / "enough").touch()
        assert [process.wait(60) for process in trainers] == [0, 0]
    # A step that a kill or a save cuts in two may have reached some shards and not others.
    table = tf.train.load_variable(tf.train.latest_checkpoint(tmp_path), "table")
    assert table.shape == (6, 2)
    assert abs(table - saved_step()).max() <= 6
