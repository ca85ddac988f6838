import numpy as np
import pytest

import headrace as tf
from tests.ops.mutations import mutants
from tests.ops.table import Error, all_rows, ops_tested_elsewhere

ROWS = all_rows()


def run_row(row, inputs, **config):
    b, fetches, feeds = row.build(inputs)
    session = b.session(**config)
    if isinstance(row.expected, Error):
        with pytest.raises(row.expected.kind, match=f"{row.op} 'it': .*{row.expected.pattern}"):
            session.run(fetches, feeds)
        return
    for _ in range(2):  # the second run meets memory that the first one left
        results = session.run(fetches, feeds)
        row.check(results)
    for name, expected in zip(fetches, row.expected, strict=False):
        assert session.graph.get_tensor_by_name(name).shape.is_compatible_with(expected.shape)


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_row(row, monkeypatch):
    for inputs in ["constant", "mixed", "static", "open"]:
        run_row(row, inputs, intra_op_parallelism_threads=3)
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "0")
    run_row(row, "open", intra_op_parallelism_threads=1)


@pytest.mark.usefixtures("each_simd_target")
def test_rows_on_each_processor():
    for row in ROWS:
        run_row(row, "mixed")


def outcome(row, inputs):
    b, fetches, feeds = row.build(inputs)
    try:
        result = np.asarray(b.session(operation_timeout_in_ms=60_000).run(fetches, feeds)[0])
    except (tf.errors.OpError, ValueError) as error:
        return "an error that names the node" if f"{row.op} 'it'" in str(error) else str(error)
    return result.dtype, result.shape


def test_a_damaged_row_fails_or_runs_alike_on_every_path(monkeypatch):
    damaged = mutants(ROWS, seed=0, each=15)
    outcomes = [[outcome(row, inputs) for inputs in ["constant", "static"]] for row in damaged]
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "0")
    for row, (folded, planned) in zip(damaged, outcomes, strict=True):
        assert folded == planned == outcome(row, "open"), row
        assert isinstance(folded, tuple) or folded == "an error that names the node", row


def test_every_op_has_a_row(engine_ops):
    sources = {"Const", "Placeholder", "PlaceholderV2"}  # tests/graph covers these
    assert engine_ops - sources == {row.op for row in ROWS} | ops_tested_elsewhere()
