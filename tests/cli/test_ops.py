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
        "| Sqrt | `T`: floats, complex | yes | CPU |",
        "| Floor | `T`: floats | constant | CPU |",
        "| TanhGrad | `T`: floats, complex | by its parts | CPU |",
        "| Less | `T`: reals | n/a | CPU |",
        "| LogicalNot | bool | n/a | CPU |",
    ],
)
def test_the_table_follows_the_registry(table, line):
    assert line in table.splitlines()
