"""Checks our expectations against TensorFlow itself. `./dev test --peers` runs these."""

import os
import pickle
import subprocess
from pathlib import Path

import pytest

from tests.ops.table import Error, all_rows

PYTHON = os.environ.get("HEADRACE_PEERS_PYTHON")
pytestmark = pytest.mark.skipif(PYTHON is None, reason="needs ./dev test --peers")


def ask_tensorflow(jobs):
    """A job is a serialized GraphDef, fetches and feeds. Its answer is the results, or an error's text."""
    script = Path(__file__).with_name("run_in_tensorflow.py")
    done = subprocess.run([PYTHON, "-I", script], input=pickle.dumps(jobs), stdout=subprocess.PIPE, check=True)
    return pickle.loads(done.stdout)


def test_tensorflow_agrees_with_the_op_table():
    rows = [row for row in all_rows() if row.unlike_tf is None]
    jobs = []
    for row in rows:
        b, fetches, feeds = row.build("static")
        # The export fills in the type attrs, and is itself put to the test.
        jobs.append((b.session().graph_def.SerializeToString(), fetches, feeds))

    disagreements, compared = [], 0
    for row, answer in zip(rows, ask_tensorflow(jobs), strict=True):
        failed = isinstance(answer, str)
        if isinstance(row.expected, Error):
            disagreements += [] if failed else [f"{row}: TensorFlow does not fail"]
        elif failed:
            lacks_type = "No OpKernel" in answer or "not in the list of allowed values" in answer
            disagreements += [] if lacks_type else [f"{row}: {answer}"]
        else:
            compared += 1
            try:
                row.check(answer, leniency=10)
            except AssertionError as error:
                disagreements.append(f"{row}: {error}")
    assert not disagreements, "\n".join(disagreements)
    assert compared > 0.8 * len(rows)
