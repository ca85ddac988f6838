"""Finding the cluster in the variables that launchers set. No address here is ever contacted."""

import json
import os

import pytest

import headrace as tf
from headrace._train import resolvers

CLUSTER = {"ps": ["a:1"], "worker": ["b:1", "c:1"]}


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    variables = {}
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(resolvers, "_undivided_gpus", {})
    return variables


def from_config(config, **arguments):
    os.environ["TF_CONFIG"] = config if isinstance(config, str) else json.dumps(config)
    return tf.train.TFConfigClusterResolver(**arguments)


def from_slurm(rank=0, size=4, nodes="n[9-10]", counts="2(x2)", **arguments):
    os.environ.update(
        SLURM_PROCID=str(rank),
        SLURM_STEP_NUM_TASKS=str(size),
        SLURM_STEP_NODELIST=nodes,
        SLURM_STEP_TASKS_PER_NODE=counts,
    )
    return tf.train.SlurmClusterResolver(**arguments)


def test_tf_config_gives_the_cluster_and_the_task():
    config = {"cluster": CLUSTER, "task": {"type": "worker", "index": "1"}}
    found = from_config(config)
    assert found.cluster_spec() == tf.train.ClusterSpec(CLUSTER)
    assert (found.task_type, found.task_id, found.master()) == ("worker", 1, "c:1")
    assert found.master("ps", 0, "grpc") == "grpc://a:1"
    assert from_config(config | {"rpc_layer": "grpc"}, task_id=0).master() == "grpc://b:1"
    assert from_config(config | {"session_master": "grpc://m:1"}).master() == "grpc://m:1"
    assert from_config({"cluster": {"worker": {"3": "d:1"}}}).cluster_spec().as_dict() == {"worker": {3: "d:1"}}
    assert from_config({"cluster": CLUSTER, "task": {"type": "evaluator", "index": 0}}).task_type == "evaluator"
    with pytest.raises(ValueError, match="needs a task_type and a task_id"):
        from_config({"cluster": CLUSTER}).master()


def test_at_most_one_task_runs_locally():
    alone = tf.train.TFConfigClusterResolver()
    assert (alone.cluster_spec().jobs, alone.task_type, alone.task_id, alone.master()) == ([], None, None, "")
    assert from_config({"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 0}}).master() == ""


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("{'cluster': {}}", "not valid JSON"),
        ([], "the whole must be an object"),
        ({"cluster": ["a:1"]}, "'cluster' must be an object"),
        ({"cluster": {"ps": "a:1"}}, "tasks of job 'ps'"),
        ({"cluster": {"ps": {"first": "a:1"}}}, "'first' is not a whole number"),
        ({"task": {"type": 0}}, "type must be a string"),
        ({"task": {"index": -1}}, "-1 is not a whole number"),
        ({"cluster": CLUSTER, "task": {"type": "chief", "index": 0}}, "No such job"),
        ({"cluster": CLUSTER, "task": {"type": "ps", "index": 1}}, "No task with index 1"),
    ],
)
def test_a_malformed_tf_config_is_explained(config, message):
    with pytest.raises(ValueError, match=f"TF_CONFIG .*{message}"):
        from_config(config)


def test_slurm_deals_the_ranks_out_to_the_jobs():
    found = from_slurm(2, jobs={"worker": 3, "ps": 1})
    assert found.cluster_spec().as_dict() == {"ps": ["n9:8888"], "worker": ["n9:8889", "n10:8888", "n10:8889"]}
    assert (found.get_task_info(), found.master()) == (("worker", 1), "grpc://n10:8888")
    assert from_slurm(3, counts="3,1", port_base=70).master() == "grpc://n10:70"
    assert from_slurm(3, counts="", tasks_per_node=2).master() == "grpc://n10:8889"
    assert from_slurm(1, tasks_per_node={"z": 1, "y": 3}).master() == "grpc://y:8888"
    assert "CUDA_VISIBLE_DEVICES" not in os.environ


@pytest.mark.parametrize(
    ("nodes", "hosts"),
    [
        ("one", "one"),
        ("n[009-011]", "n009 n010 n011"),
        ("z,n[7,9-10],a", "z n7 n9 n10 a"),
        ("r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2"),
        ("n[1-2]-ib", "n1-ib n2-ib"),
    ],
)
def test_slurms_hosts_keep_their_order(nodes, hosts):
    count = len(hosts.split())
    found = from_slurm(0, count, nodes, f"1(x{count})")
    assert found.cluster_spec().job_tasks("worker") == [f"{host}:8888" for host in hosts.split()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rank": "x"}, "SLURM_PROCID='x' is malformed"),
        ({"rank": 4}, "must be less than SLURM_STEP_NUM_TASKS"),
        ({"nodes": "n[1-2"}, "SLURM_STEP_NODELIST=.* list of hosts"),
        ({"nodes": "n[2-1]"}, "rising range"),
        ({"nodes": "n[1-99999999999]"}, "more than 1000000"),
        ({"counts": "2x2"}, "SLURM_STEP_TASKS_PER_NODE=.* list of counts"),
        ({"counts": "4"}, "has 2 nodes"),
        ({"size": 5}, "4 tasks in all"),
        ({"jobs": {"ps": 1}}, "have 1 tasks, but 4 were started"),
        ({"jobs": {"ps": -1, "worker": 5}}, "numbers of tasks"),
        ({"port_base": 65535}, "port from 1 to 65535"),
        ({"gpus_per_node": 2, "gpus_per_task": 2}, "cannot have 2 GPUs each"),
    ],
)
def test_slurms_mistakes_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        from_slurm(**arguments)


def test_a_cyclic_distribution_is_noticed(environment):
    environment["SLURM_LOCALID"] = "0"
    with pytest.raises(ValueError, match="distribution=block"):
        from_slurm(1)


@pytest.mark.parametrize(
    ("given", "arguments", "visible"),
    [
        ({"CUDA_VISIBLE_DEVICES": "2,3,6,7"}, {}, "6,7"),
        ({"CUDA_VISIBLE_DEVICES": "2,3,6,7"}, {"gpus_per_task": 1}, "3"),
        ({"CUDA_VISIBLE_DEVICES": "2,3,6,7"}, {"auto_set_gpu": False}, "2,3,6,7"),
        ({"CUDA_VISIBLE_DEVICES": "0,1", "SLURM_GPUS_PER_TASK": "2"}, {}, "0,1"),
        ({"CUDA_VISIBLE_DEVICES": "5"}, {}, "5"),
        ({}, {"gpus_per_node": 4}, "2,3"),
    ],
)
def test_the_tasks_of_a_node_share_its_gpus(environment, given, arguments, visible):
    environment.update(given)
    for _ in range(2):
        from_slurm(3, **arguments)
        assert environment["CUDA_VISIBLE_DEVICES"] == visible


@pytest.mark.parametrize(
    "names",
    ["OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_SIZE", "PMI_RANK PMI_SIZE MPI_LOCALNRANKS"],
)
def test_mpi_needs_hosts_only_across_machines(environment, names):
    environment.update(zip(names.split(), "233", strict=True))
    found = tf.train.MPIClusterResolver({"ps": 1, "worker": 2})
    assert (found.task_type, found.task_id, found.master()) == ("worker", 1, "grpc://localhost:8890")
    environment[names.split()[2]] = "1"
    assert tf.train.MPIClusterResolver(hosts=["a", "b", "a"]).master() == "grpc://a:8889"
    with pytest.raises(ValueError, match="pass hosts="):
        tf.train.MPIClusterResolver()
    with pytest.raises(ValueError, match="each of the 3 ranks"):
        tf.train.MPIClusterResolver(hosts=["a", "b"])


def test_a_missing_launcher_is_named():
    with pytest.raises(RuntimeError, match=r"SLURM_PROCID is not set.* srun"):
        tf.train.SlurmClusterResolver()
    with pytest.raises(RuntimeError, match=r"OMPI_COMM_WORLD_RANK is not set.* mpirun"):
        tf.train.MPIClusterResolver()
