"""usage: growth_task.py MODULE GRAPH_FILE. Prints the seconds that importing the graph takes, and its first run."""

import importlib
import json
import sys
import time
from pathlib import Path

import numpy as np


def main() -> None:
    tf = importlib.import_module(sys.argv[1])
    with tf.Graph().as_default():
        start = time.perf_counter()
        tf.import_graph_def(tf.GraphDef.FromString(Path(sys.argv[2]).read_bytes()), name="")
        imported = time.perf_counter()
        with tf.Session() as session:
            session.run("init")
            session.run("y:0", {"x:0": np.ones([2, 8], np.float32)})
            print(json.dumps([imported - start, time.perf_counter() - imported]))


if __name__ == "__main__":
    main()
