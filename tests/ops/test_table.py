import pytest

from tests.ops.mutations import mutants
from tests.ops.running import ROWS, outcome, run_row
from tests.ops.table import ops_tested_elsewhere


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
