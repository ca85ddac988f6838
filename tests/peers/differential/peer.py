"""TensorFlow's process. `python -m tests.peers.differential.peer SOCKET FOLDER` draws and runs cases on request.

A request is an op and some seeds. For each seed it sends the Case, and then the outcome: a list of arrays, or the text
of an error. The work is done in a forked child, so TensorFlow is imported once however often it dies. After a death it
sends a ChildProcessError, and awaits a new request.
"""

import os
import signal
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from tests.peers.differential.comparing import plain
from tests.peers.differential.drawing import Draw
from tests.peers.differential.registry import Case, drawer_of
from tests.peers.differential.spoiling import spoil
from tests.peers.differential.writing import Writer, constants

PATIENCE = 60  # seconds, after which TensorFlow is taken to hang

CONFIG = tf.ConfigProto(inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1)
CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
CONFIG.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0


def draw(op, seed, folder):
    writer = Writer()
    d = Draw(op, seed, writer, folder / f"{op}-{seed}")
    with np.errstate(all="ignore"):
        fields = drawer_of(op, seed).draw(d)
    if not isinstance(fields, dict):
        tested = [node for node in writer.nodes if node.op == op]
        assert tested, f"the drawer makes no {op}"
        spoiled = spoil(d, tested[-1]) if d.chance(0.25) else ""
        fields = writer.write(fields, d.chance()) | {"spoiled": spoiled, "arguments": tested[-1].arguments()}
    graph = fields.pop("graph_def")
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    assert any(node.op == op for node in nodes), f"the program makes no {op}"
    return Case(op, seed, graph.SerializeToString(), **fields)


def outcome(case):
    graph_def = constants(case.inputs)
    graph_def.MergeFromString(case.graph_def)
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(graph_def, name="")
            with tf.Session(config=CONFIG) as session:
                for target in case.setup:
                    session.run(target)
                return [plain(result) for result in session.run([case.fetches, case.targets])[0]]
    except tf.errors.OpError as error:
        return error.message.rpartition("\nNode: ")[2]  # without the Python stack
    except ValueError as error:
        return str(error)


def serve(connection, folder):
    while (request := connection.recv()) is not None:
        op, seeds = request
        for seed in seeds:
            signal.alarm(PATIENCE)
            connection.send(case := draw(op, seed, folder))
            answer = outcome(case)
            signal.alarm(0)
            connection.send(answer)


def main(connection, folder):
    while (child := os.fork()) != 0:
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) == 0:
            return
        if code < 0:
            connection.send(ChildProcessError(f"TensorFlow died of {signal.Signals(-code).name}"))
    try:
        serve(connection, folder)
    except (EOFError, ConnectionError):
        pass
    except Exception:
        connection.send(RuntimeError(traceback.format_exc()))
        os._exit(1)


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])), Path(sys.argv[2]))
    os._exit(0)  # TensorFlow takes seconds to tidy up
