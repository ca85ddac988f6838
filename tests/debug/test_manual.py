"""Runs the code of docs/debugging.md. A block that starts with a file's name is a new program; the others go on."""

import linecache
import re
from pathlib import Path

import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("graph")

PAGE = Path(__file__).parents[2] / "docs/debugging.md"
PROGRAMS = re.split(r"(?=```python\n# \w+\.py\n)", PAGE.read_text())[1:]


def printed_by(code, file, names, capsys):
    linecache.cache[file] = len(code), None, code.splitlines(keepends=True), file
    try:
        exec(compile(code, file, "exec"), names)
    except (tf.OpError, ValueError) as error:
        print(f"{type(error).__name__}: {error}")
    return capsys.readouterr().out


def steps_in(table):
    """Without their times, which also decide their order."""
    return {line[45:] for line in table.splitlines() if "more steps" not in line} - {""}


@pytest.mark.usefixtures("each_simd_target")
@pytest.mark.parametrize("each_simd_target", ["without AVX-512"], indirect=True)  # a product's scratch depends on it
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.split()[2])
def test_the_page_shows_what_its_code_prints(program, capsys):
    names = {"__name__": "__main__"}
    for place, (code, shown) in enumerate(re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", program, re.DOTALL)):
        file = "<later>" if place else program.split()[2]
        printed = printed_by(code.replace("rows=2", "rows=99"), file, names, capsys)
        assert steps_in(shown) < steps_in(printed) if "rows=2" in code else printed.strip() == shown.strip()


def test_the_page_has_its_programs():
    assert len(PROGRAMS) == 5
