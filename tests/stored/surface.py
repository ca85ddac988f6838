"""Lists the public surface, one item to a line. To pin what is new, run `./dev python -m tests.stored.surface`."""

import inspect
import os
import re
import subprocess
from pathlib import Path

import headrace

PINNED = Path(__file__).with_name("surface.txt")
ROOT = Path(__file__).parents[2]
# Their members come from the registry, from the .proto files and from absl-py.
GENERATED = ("headrace.raw_ops", "headrace.proto", "headrace.flags")


def parameters(function):
    """Such as "x, axis=None, *, keep=False". A default that is no literal shows as "..."."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return ""
    plain = []
    for each in signature.parameters.values():
        literal = each.default is each.empty or isinstance(each.default, bool | int | float | str | None)
        plain.append(each.replace(annotation=each.empty, default=each.default if literal else ...))
    return str(inspect.Signature(plain)).replace("Ellipsis", "...")


def is_ours(item):
    home = item.__name__ if inspect.ismodule(item) else getattr(item, "__module__", None)
    return isinstance(home, str) and home.startswith("headrace") and not home.startswith("headrace.proto")


def is_borrowed(item):
    """What a module has imported for its own use."""
    return not is_ours(item) and (inspect.ismodule(item) or getattr(item, "__module__", "") in ("typing", "__future__"))


def members(owner):
    if inspect.isclass(owner):
        return sorted({name for base in owner.__mro__ if is_ours(base) for name in vars(base) if name[0] != "_"})
    if owner is headrace:
        return sorted({*(name for name in dir(owner) if name[0] != "_"), "contrib", "flags"} - {"legacy"})
    return sorted(
        getattr(owner, "__all__", None) or (n for n in dir(owner) if n[0] != "_" and not is_borrowed(getattr(owner, n)))
    )


def python_surface():
    """By name. A second name of a module or a class is listed without the members."""
    surface, seen, owners = {}, set(), [("tf", headrace)]
    for path, owner in owners:
        for name in members(owner):
            if not hasattr(owner, name):
                continue
            item, whole = getattr(owner, name), f"{path}.{name}"
            surface[whole] = parameters(item) if callable(item) and is_ours(item) else ""
            has_members = inspect.ismodule(item) or inspect.isclass(item)
            if (
                has_members
                and is_ours(item)
                and item not in seen
                and item is not headrace
                and item.__name__ not in GENERATED
            ):
                seen.add(item)
                owners.append((whole, item))
    return surface


def flags(program):
    def helped(*arguments):
        return subprocess.run([*program, *arguments, "--help"], capture_output=True, text=True, check=True).stdout

    lines = set()
    for command in re.findall(r"^  (\w+) ", helped().split("SUBCOMMANDS")[1], re.MULTILINE):
        for spellings in re.findall(r"^ {2,10}((?:-[\w-]+(?:, +)?)+)", helped(command), re.MULTILINE):
            lines |= {f"headrace {command} {flag}" for flag in re.findall(r"--[\w-]+", spellings)}
    return lines


def c_declarations():
    lines = set()
    for header in ROOT.glob("c/*.h"):
        code = re.sub(r"(?s)/\*.*?\*/", "", re.sub(r"(?m)//.*$|^#.*$", "", header.read_text()))
        lines |= {"C " + " ".join(found.split()) for found in re.findall(r"[^;{}]*\bhr_\w+\([^;{}]*\)(?=;)", code)}
        lines |= {f"C {name} = {number}" for name, number in re.findall(r"\b(HR_\w+) = (\d+)", code)}
    return lines


def other_surface():
    built = os.environ.get("HEADRACE_BIN")
    return flags([Path(built, "cli/headrace")] if built else [ROOT / "dev", "headrace"]) | c_declarations()


def pinned():
    """Python's names with their parameters, and the other lines."""
    lines = PINNED.read_text().splitlines() if PINNED.exists() else []
    python = dict(re.fullmatch(r"([\w.]+)(.*)", line).groups() for line in lines if line.startswith("tf."))
    return python, {line for line in lines if not line.startswith("tf.")}


def accepts(new, old):
    """Whether each call that fitted the old parameters means the same with the new ones."""
    if new == old or not old:
        return True
    if not new:
        return False
    before, after = ([*inspect.signature(eval(f"lambda {text[1:-1]}: 0")).parameters.values()] for text in (old, new))
    for place, was in enumerate(before):
        now = next((each for each in after if each.name == was.name), None)
        by_place = was.kind in (was.POSITIONAL_ONLY, was.POSITIONAL_OR_KEYWORD)
        if now is None or (by_place and (after.index(now) != place or now.kind == now.KEYWORD_ONLY)):
            return False
        if was.default is not was.empty and now.default != was.default:
            return False
    names = {was.name for was in before}
    return all(
        p.name in names or p.default is not p.empty or p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in after
    )


if __name__ == "__main__":
    python, others = pinned()
    python |= {name: text for name, text in python_surface().items() if accepts(text, python.get(name, ""))}
    PINNED.write_text(
        "".join(f"{line}\n" for line in sorted(others | other_surface() | {n + t for n, t in python.items()}))
    )
