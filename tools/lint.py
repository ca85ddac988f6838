"""Runs the formatters, the linters and the type checker. Use it as `./dev lint [--fix]`."""

from __future__ import annotations

import argparse
import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PREFIX = Path(sys.prefix)
INCLUDE = re.compile(rb'^#include "([^"]+)"', re.MULTILINE)


def sources(*patterns: str) -> list[str]:
    """The matching files, whether or not git knows them yet."""
    paths = (path.relative_to(ROOT) for pattern in patterns for path in ROOT.rglob(pattern))
    return sorted(str(path) for path in paths if not path.parts[0].startswith((".", "bazel-")))


def run(tool: str, *arguments: str | Path, cwd: Path = ROOT) -> bool:
    """Prints what the tool says only if it fails."""
    done = subprocess.run(
        [PREFIX / "bin" / tool, *arguments], cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    if done.returncode != 0:
        print(f"--- {tool}\n{done.stdout.decode(errors='replace')}", flush=True)
    return done.returncode == 0


@functools.cache
def included(path: Path) -> frozenset[Path]:
    """The file, and the project's headers that it includes, directly or not."""
    names = [name.decode() for name in INCLUDE.findall(path.read_bytes())]
    headers = [ROOT / name.removeprefix("headrace/").replace(".pb.h", ".proto") for name in names]
    return frozenset([path]).union(*(included(header) for header in headers if header.is_file()))


def tidy(source: str, generated: Path, cache: Path, toolkit: Sequence[Path] = ()) -> bool:
    """clang-tidy takes seconds for each file, so a pass is remembered by the content of all that decides it."""
    digest = hashlib.sha256()
    for path in sorted(included(ROOT / source) | {ROOT / ".clang-tidy", ROOT / "environment.yml", Path(__file__)}):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    passed = cache / digest.hexdigest()
    if passed.exists():
        return True
    site = Path(sysconfig.get_path("purelib"))
    system = [PREFIX / "include", PREFIX / "include/eigen3", Path(sysconfig.get_path("include")), generated]
    system += [site / "nanobind/include", site / "numpy/_core/include", *toolkit]
    # Highway would compile each file once for every SIMD target.
    flags = [
        "-std=c++23" if source == "core/caller.cc" else "-std=c++20",
        "-DNDEBUG",
        "-DHWY_COMPILE_ONLY_STATIC",
        "-Wuninitialized",
        "-I.",
    ]
    if not run("clang-tidy", "--quiet", source, "--", *flags, *(f"-isystem{folder}" for folder in system)):
        return False
    passed.touch()
    return True


def check_types(generated: Path, cache: Path) -> bool:
    """The package is checked as it is installed, with the stubs of its generated modules."""
    with tempfile.TemporaryDirectory() as folder:
        package = shutil.copytree(ROOT / "python/headrace", Path(folder, "headrace"))
        for stub in generated.glob("headrace/proto/*.pyi"):
            shutil.copyfile(stub, package / "proto" / stub.name)
        scripts = [ROOT / path for path in sources("*.py") if not path.startswith(("python/", "tests/"))]
        options: Sequence[str | Path] = ["--config-file", ROOT / "pyproject.toml", "--cache-dir", cache / "mypy"]
        return run("mypy", *options, "headrace", *scripts, cwd=Path(folder))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="rewrite what the tools can put right")
    parser.add_argument("--generated", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--cuda", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)

    bazel_mode = ["-mode=fix", "-lint=fix"] if args.fix else ["-mode=check", "-lint=warn"]
    # The native C++ rules are the ones that work offline.
    bazel_warnings = "-warnings=-native-cc-binary,-native-cc-library,-native-cc-test"
    code = sources("*.cc", "*.h", "*.cu", "*.cuh")
    results = [
        run("clang-format", *(["-i"] if args.fix else ["--dry-run", "--Werror"]), *code),
        run("buildifier", *bazel_mode, bazel_warnings, *sources("*.bazel", "*.bzl", "*.BUILD", "WORKSPACE")),
        run("ruff", "format", "--no-cache", *([] if args.fix else ["--diff"])),
        run("ruff", "check", "--no-cache", *(["--fix"] if args.fix else [])),
        check_types(args.generated, args.cache),
    ]
    toolkit = [folder for folder in (args.cuda / "include", args.cuda / "cudnn") if folder.exists()]
    units = [source for source in sources("*.cc") if toolkit or "cuda" not in Path(source).parts]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results += pool.map(lambda source: tidy(source, args.generated, args.cache, toolkit), units)
    print(
        f"lint: {results.count(False)} of {len(results)} checks found something" if False in results else "lint: clean"
    )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
