"""Programs of loops, branches and calls, in both kinds of control flow, built by TensorFlow."""

import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest

import headrace as tf
from tests.peers.asking import PEERS, ask_tensorflow, needs_peers

pytestmark = needs_peers

SEEDS = range(36)


def made_by(script, factory, *arguments):
    out = factory.mktemp("flow") / "programs"
    subprocess.run([PEERS, "-I", Path(__file__).with_name(script), out, *map(str, arguments)], check=True)
    return pickle.loads(out.read_bytes())


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return made_by("make_flow_graphs.py", tmp_path_factory, SEEDS.start, len(SEEDS))


@pytest.fixture(scope="module")
def old_programs(tmp_path_factory):
    return made_by("make_old_programs.py", tmp_path_factory)


def started(serialized, init="weights/Assign"):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.GraphDef.FromString(serialized), name="")
    session = tf.Session(graph=graph)
    session.run(init)
    return session


def check(session, slopes, runs):
    assert runs
    for feeds, expected in runs:
        for result, wanted in zip(session.run(["y:0", *slopes], feeds), expected, strict=True):
            np.testing.assert_allclose(result, wanted, rtol=1e-9, atol=1e-12)


def our_slopes(session):
    with session.graph.as_default():
        y, *xs = map(session.graph.get_tensor_by_name, ["y:0", "x:0", "weights:0"])
        return [tf.convert_to_tensor(slope).name for slope in tf.gradients(y, xs)]


def has_old_loop(program):
    return any(node.op == "Enter" for node in tf.GraphDef.FromString(program["forward"]).node)


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("seed", SEEDS)
def test_tensorflows_gradient_nodes_run(programs, seed):
    program = programs[seed]
    check(started(program["whole"]), program["slopes"], program["runs"])


@pytest.mark.parametrize("seed", SEEDS)
def test_what_grappler_made_of_them_runs(programs, seed):
    program = programs[seed]
    check(started(program["rewritten"]), program["slopes"], program["runs"])


@pytest.mark.parametrize("seed", SEEDS)
def test_our_gradients_agree(programs, seed):
    session = started(programs[seed]["forward"])
    if has_old_loop(programs[seed]):
        with pytest.raises(LookupError, match="old kind cannot be differentiated"):
            our_slopes(session)
    else:
        check(session, our_slopes(session), programs[seed]["runs"])


def test_tensorflow_runs_what_we_export_after_differentiating(programs):
    jobs, expectations = [], []
    for program in programs.values():
        if has_old_loop(program):
            continue
        session = started(program["forward"])
        fetches = ["y:0", *our_slopes(session)]
        graph_def = session.graph_def
        # One run must do, so whatever uses the variable waits for its initializer.
        for node in graph_def.node:
            if "weights" in node.input and not node.name.startswith("weights/Assign"):
                node.input.append("^weights/Assign")
        feeds, expected = program["runs"][-1]
        jobs.append((graph_def.SerializeToString(), fetches, feeds))
        expectations.append(expected)
    for answer, expected in zip(ask_tensorflow(jobs), expectations, strict=True):
        assert not isinstance(answer, str), answer
        for result, wanted in zip(answer, expected, strict=True):
            np.testing.assert_allclose(result, wanted, rtol=1e-9, atol=1e-12)


@pytest.mark.usefixtures("both_paths")
def test_everyday_programs_train_alike_in_the_old_control_flow(old_programs):
    for name, (serialized, init, fetches, runs) in old_programs.items():
        session = started(serialized, init)
        for feeds, expected in runs:
            np.testing.assert_allclose(session.run(fetches, feeds)[0], expected, rtol=1e-4, err_msg=str(name))
