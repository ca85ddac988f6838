"""Checks our expectations against TensorFlow itself. `./dev test --peers` runs these."""

from tests.ops.derivatives import REFUSES, Function, check_alike, is_checked
from tests.ops.table import Error, all_rows
from tests.peers.asking import ask_tensorflow, needs_peers

pytestmark = needs_peers


def is_unsupported(error):
    return any(words in error for words in ["No OpKernel", "not in the list of allowed values", "do not yet support"])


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
            disagreements += [] if is_unsupported(answer) else [f"{row}: {answer}"]
        else:
            compared += 1
            try:
                row.check(answer, leniency=10)
            except AssertionError as error:
                disagreements.append(f"{row}: {error}")
    assert not disagreements, "\n".join(disagreements)
    assert compared > 0.8 * len(rows)


def test_tensorflow_runs_our_gradients():
    """So a training graph can be exported. A few rows of each op are taken, with unknown ranks where they may be."""
    by_op = {}
    for row in all_rows():
        if is_checked(row) and row.unlike_tf is None and row.op not in REFUSES:
            by_op.setdefault(row.op, []).append(row)
    jobs, expectations = [], []
    for row in [row for rows in by_op.values() for row in rows[:: len(rows) // 3 + 1]]:
        known = "shapes" if row.gradient_needs_sizes else "ranks" if row.gradient_needs_rank else "nothing"
        if (gradient := Function.of(row, known, bits=32, at=row.gradient_at or row.inputs).gradient()) is not None:
            feeds = {x.name: value for x, value in gradient.feeds.items()}
            jobs.append((gradient.session.graph_def.SerializeToString(), [y.name for y in gradient.ys], feeds))
            expectations.append((row, gradient.values()))

    disagreements, compared = [], 0
    for (row, expected), answer in zip(expectations, ask_tensorflow(jobs), strict=True):
        if isinstance(answer, str):
            disagreements += [] if is_unsupported(answer) else [f"{row}: {answer}"]
            continue
        compared += 1
        try:
            check_alike(answer, expected, 1e-3, equal_nan=True)
        except AssertionError as error:
            disagreements.append(f"{row}: {error}")
    assert not disagreements, "\n".join(disagreements)
    assert compared > 0.8 * len(jobs)
