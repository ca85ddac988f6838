"""`headrace compat`: lists the TensorFlow names in a source tree that Headrace lacks. It runs none of the code."""

import ast
import contextlib
import functools
import inspect
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headrace.legacy import modules

_Bindings = dict[str, str]  # what a file's names stand for, as in "slim": "tensorflow.contrib.slim"
_Use = tuple[int, str]  # a line, and a whole dotted name

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_TEXT = re.compile(r"""#.*|('{3}|"{3})(?:\\.|[^\\]|\\\n)*?\1|(['"])(?:\\.|\\\n|[^\\\n])*?\2""")
_DOTTED = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+")


@functools.cache
def is_lacking(name: str) -> bool:
    """Attributes are followed through modules and classes. Those of other objects may exist only in a run."""
    found: Any = modules.find("tensorflow")
    parts = name.split(".")
    for count, part in enumerate(parts[1:], 2):
        if not inspect.ismodule(found) and not inspect.isclass(found):
            break
        try:
            found = getattr(found, part)
        except AttributeError as error:
            if isinstance(error.__cause__, ImportError):  # the names of flags are Abseil's, and it is not here
                break
            if (found := modules.find(".".join(parts[:count]))) is None:
                return True
    return False


def _whole_name(node: ast.expr, bindings: _Bindings) -> str | None:
    if isinstance(node, ast.Attribute):
        owner = _whole_name(node.value, bindings)
        return owner and f"{owner}.{node.attr}"
    return bindings.get(node.id) if isinstance(node, ast.Name) else None


def _imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[ast.alias, str]]:
    """Each of its names that is TensorFlow's, and what that is."""
    prefix = "" if isinstance(node, ast.Import) else f"{'.' * node.level}{node.module}."
    for alias in node.names:
        root, dot, rest = (prefix + alias.name).removesuffix(".*").partition(".")
        if root == "tensorflow" or (root == "headrace" and alias.asname == "tf"):
            yield alias, f"tensorflow{dot}{rest}"


def _in_scope(scope: ast.AST) -> Iterator[ast.AST]:
    """Its nodes in the order of the text, without those inside the scopes within, or inside a dotted name."""
    pending = list(ast.iter_child_nodes(scope))[::-1]
    while pending:
        yield (node := pending.pop())
        inner = node
        while isinstance(inner, ast.Attribute):
            inner = inner.value
        if inner is not node:
            pending += [] if isinstance(inner, ast.Name) else [inner]
        elif not isinstance(node, _SCOPES):
            pending += list(ast.iter_child_nodes(node))[::-1]


def _uses(scope: ast.AST, outer: _Bindings) -> Iterator[_Use]:
    nodes = list(_in_scope(scope))
    own = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    bindings = {name: whole for name, whole in outer.items() if name not in own}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias, whole in _imported(node):
                yield alias.lineno, whole
                local = alias.asname or alias.name.partition(".")[0]
                bindings[local] = local if local == "tensorflow" else whole
        elif isinstance(node, ast.Assign) and (aliased := _whole_name(node.value, bindings)):
            bindings |= {target.id: aliased for target in node.targets if isinstance(target, ast.Name)}
    for node in nodes:
        if isinstance(node, _SCOPES):
            yield from _uses(node, bindings)
        elif isinstance(node, ast.Attribute):
            read = node if isinstance(node.ctx, ast.Load) else node.value
            if used := _whole_name(read, bindings):
                yield node.lineno, used


def _salvaged(source: str) -> ast.Module:
    """Of what does not parse as a whole, such as Python 2: each line that parses alone, or else its dotted names."""
    statements: list[ast.stmt] = []
    for number, line in enumerate(_TEXT.sub(lambda text: "\n" * text[0].count("\n"), source).split("\n")):
        for attempt in (line.strip(), ",".join(_DOTTED.findall(line))):
            with contextlib.suppress(SyntaxError, ValueError, RecursionError):
                statements += ast.increment_lineno(ast.parse(attempt), number).body
                break
    return ast.Module(statements, [])


def _lacking_in(tree: ast.Module) -> list[_Use]:
    # A file may get `tf` from a star import of its neighbour.
    return sorted({(line, name) for line, name in _uses(tree, {"tf": "tensorflow"}) if is_lacking(name)})


def _in_script(path: Path) -> list[tuple[str, str]]:
    try:
        tree = ast.parse(content := path.read_bytes())
    except (SyntaxError, ValueError, RecursionError) as error:
        place, reason = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        print(f"{path}:{place}: this is not Python 3, so it will not run: {reason}", file=sys.stderr)
        tree = _salvaged(content.decode(errors="replace"))
    return [(f"{path}:{line}", name) for line, name in _lacking_in(tree)]


def _in_notebook(path: Path) -> list[tuple[str, str]]:
    try:
        cells = [(n, "".join(c["source"])) for n, c in enumerate(json.loads(path.read_bytes())["cells"], 1)
                 if c["cell_type"] == "code"]  # fmt: skip
    except (ValueError, KeyError, TypeError):
        print(f"{path}: this is not a notebook of version 4, so it is skipped", file=sys.stderr)
        return []
    places = [f"{path}:cell {n}:{line}" for n, text in cells for line in range(1, text.count("\n") + 2)]
    source = "\n".join(text for _, text in cells)
    return [(places[line - 1], name) for line, name in _lacking_in(_salvaged(source))]


def _files(root: Path) -> Iterator[Path]:
    """Hidden folders and installed packages are left out."""
    if not root.is_dir():
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "site-packages")
        paths = (Path(folder, name) for name in sorted(names) if name.endswith((".py", ".ipynb")))
        yield from filter(Path.is_file, paths)


def main(paths: list[str]) -> int:
    """Prints a line for each use. The status is 1 only if something could not be read."""
    warnings.simplefilter("ignore", SyntaxWarning)
    names: set[str] = set()
    status = count = 0
    for path in (path for root in paths for path in _files(Path(root))):
        try:
            uses = _in_notebook(path) if path.suffix == ".ipynb" else _in_script(path)
        except OSError as error:
            print(f"headrace: cannot read '{path}': {error.strerror}", file=sys.stderr)
            status = 1
            continue
        for place, name in uses:
            print(f"{place}: tf{name.removeprefix('tensorflow')}")
        names, count = names | {name for _, name in uses}, count + 1
    if count or not status:
        print(f"Files read: {count}. Names that Headrace lacks: {len(names)}.", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
