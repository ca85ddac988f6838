"""Runs the Python of the manual, a process for each page, and follows its links."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.distributed.clusters import addresses
from tests.docs.settings import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The tests of the command line, of debugging and of the archive run these.
ELSEWHERE = {"README", "debugging", "custom_ops"}

START = """
import signal, sys
sys.path.insert(0, {root!r})
import headrace as tf
from tests.docs import settings
globals().update(getattr(settings, {page!r}, dict)() or ())
"""


def programs(page):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    return [block for block in blocks if 'device="cuda"' not in block]


def on_this_machine(code):
    """Moves the pages' hosts to loopback, and their shared folder here."""
    if "tf.train.Server(" in code:
        code = re.sub(r"\b[a-c]:2222", lambda _: addresses(any=1)["any"][0], code)
        code = code.replace("if job ==", 'ps = tf.train.Server(cluster, "ps", 0)\nif job ==')
    return code.replace("/shared/", "")


def words(text):
    """Without NumPy's and Python's punctuation."""
    return " ".join(re.findall(r"[\w?]+(?:\.\d+)?", text))


@pytest.mark.parametrize("page", [p for p in PAGES if programs(p) and p.stem not in ELSEWHERE], ids=lambda p: p.stem)
def test_the_code_runs_and_prints_what_its_comments_say(page, tmp_path):
    code = "".join(map(on_this_machine, programs(page)))
    command = [sys.executable, "-B", "-c", START.format(root=str(ROOT), page=page.stem) + code]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    for shown in re.findall(r"^ *print\(.*\)  # (.*)", code, re.MULTILINE):
        assert words(shown) in words(done.stdout)


def test_the_fragments_of_cpp_compile():
    texts = [page.read_text() for page in PAGES if page.stem not in ELSEWHERE]
    blocks = [block for text in texts for block in re.findall(r"```cpp\n(.*?)```", text, re.DOTALL)]
    code = '#include "headrace.h"\nextern hr::Graph graph;\nextern hr::Tensor xs, ys;\nextern int step;\n'
    for number, block in enumerate(blocks):
        given = "hr::Tensor x" if "Model::Load" in block else "hr::Value x, hr::Value y, float loss"
        code += f"absl::Status Fragment{number}({given}) {{ {{\n{block}}} return absl::OkStatus(); }}\n"
    compiler = Path(sys.prefix, "bin/x86_64-conda-linux-gnu-g++")
    command = [
        compiler,
        "-std=c++20",
        "-fsyntax-only",
        "-isystem",
        Path(sys.prefix, "include"),
        "-I",
        ROOT,
        "-xc++",
        "-",
    ]
    done = subprocess.run(command, input=code, capture_output=True, text=True, check=False)
    assert blocks
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], path


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
