import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def table(built):
    command = [built / "cli/headrace", "ops", "--markdown"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_page_of_ops_is_current(table):
    if (Path(__file__).parents[2] / "docs/ops.md").read_text() != table:
        pytest.fail("docs/ops.md is stale. Run: ./dev headrace ops --markdown > docs/ops.md", pytrace=False)


@pytest.mark.parametrize(
    "line",
    [
        "| Sqrt | `T`: floats, complex | yes | CPU, GPU |",
        "| Floor | `T`: floats | constant | CPU, GPU |",
        "| TanhGrad | `T`: floats, complex | by its parts | by its parts |",
        "| Less | `T`: reals | n/a | CPU, GPU |",
        "| LogicalNot | bool | n/a | CPU, GPU |",
    ],
)
def test_the_table_follows_the_registry(table, line):
    assert line in table.splitlines()
