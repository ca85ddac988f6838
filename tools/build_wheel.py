"""Builds a wheel with the headrace program, the Python package, and the libraries that they need."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from bundling import BACK_END, GLIBC, bundle, copy
from licences import copy_licences
from project import PROJECT, ROOT, STEM, metadata

MOST_MEGABYTES = 60
OLDEST_PYTHON = tuple(map(int, PROJECT["requires-python"].removeprefix(">=").split(".")))
LIBRARIES = ["libheadrace.so", *(f"libheadrace_{name}.so" for name in ("serving", "distributed", "collectives"))]
# NVIDIA's Python packages, which the extra `cuda` installs, and then the usual place of the toolkit.
CUDA_FOLDERS = [*(f"$ORIGIN/../../nvidia/{name}/lib" for name in ("cu13", "cudnn", "nccl")), "/usr/local/cuda/lib64"]

# Any Python can run this, even one that is then refused.
ASK = """import json, sys, sysconfig
print(json.dumps([list(sys.version_info[:2]), sysconfig.get_config_var("SOABI"), sysconfig.get_path("include")]))"""


@dataclasses.dataclass(frozen=True)
class Python:
    """The interpreter that the wheel is for."""

    abi: str
    tag: str
    headers: Path

    @property
    def binding(self) -> str:
        """Its file under python/, which is also its target. The toolchain's own is built anyway."""
        return "site/headrace/_engine.so" if self.abi == sysconfig.get_config_var("SOABI") else "other/_engine.so"


def examine(command: str) -> Python:
    try:
        answer = subprocess.run([command, "-E", "-c", ASK], stdout=subprocess.PIPE, check=True).stdout
        (major, minor), abi, headers = json.loads(answer)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it did not say its version"
        raise SystemExit(f"Cannot run {command} as a Python: {reason}") from None
    if (major, minor) < OLDEST_PYTHON:
        raise SystemExit(f"{command} is Python {major}.{minor}, and Headrace needs {PROJECT['requires-python']}")
    if abi != f"cpython-{major}{minor}-x86_64-linux-gnu":
        raise SystemExit(f"{command} is {abi}, and Headrace needs a release build of CPython for x86-64, with the GIL")
    python = Python(abi, f"cp{major}{minor}", Path(headers))
    if python.binding.startswith("other") and not (python.headers / "Python.h").exists():
        raise SystemExit(
            f"{command} has no Python.h in {headers}. On Debian and Ubuntu, install python{major}.{minor}-dev."
        )
    return python


def bazel(*arguments: str, python: Python) -> None:
    env = {**os.environ, "HEADRACE_PYTHON_HEADERS": str(python.headers)}
    command = [str(ROOT / "dev"), "bazel", *arguments, "--ui_event_filters=-info"]
    if status := subprocess.run(command, env=env, stdin=subprocess.DEVNULL, check=False).returncode:
        raise SystemExit(status)


def copy_package(built: Path, package: Path) -> None:
    """The sources come from the checkout, as Bazel's folder also keeps those that were deleted."""
    copy(ROOT / "python/headrace", package)
    for module in built.glob("python/site/headrace/proto/*_pb2.py"):
        # protoc demands a runtime as new as itself, which TensorFlow's pins may forbid. These modules only hand over a
        # serialized descriptor, so the bound in pyproject.toml is the true one.
        check = r"^_runtime_version\.ValidateProtobufRuntimeVersion\(\n.*?^\)\n"
        text = re.sub(check, "", module.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
        (package / "proto" / module.name).write_text(text, "utf-8")
        copy(module.with_suffix(".pyi"), package / "proto" / f"{module.stem}.pyi")


def assemble(built: Path, python: Python, with_cuda: bool, folder: Path) -> None:
    copy_package(built, folder / "headrace")
    copy(ROOT / "tools/wheel_command.py", folder / "_headrace/__init__.py")
    lib = folder / "_headrace/lib"
    binaries = {built / name: lib / name for name in LIBRARIES + ([BACK_END] if with_cuda else [])}
    binaries[built / "cli/headrace"] = folder / "_headrace/bin/headrace"
    binaries[built / "python" / python.binding] = folder / f"headrace/_engine.{python.abi}.so"
    libraries = bundle(binaries, lib, {lib / name: CUDA_FOLDERS for name in (BACK_END, "libheadrace_collectives.so")})

    info = folder / f"{STEM}.dist-info"
    copy_licences(libraries, info / "licenses", with_cuda, compiled_in=["nanobind", "numpy"])
    licences = [str(path.relative_to(info / "licenses")) for path in (info / "licenses").rglob("*") if path.is_file()]
    (info / "METADATA").write_bytes(metadata(sorted(licences)))
    tag = f"{python.tag}-{python.tag}-manylinux_{GLIBC[0]}_{GLIBC[1]}_x86_64"
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: headrace\nRoot-Is-Purelib: false\nTag: {tag}\n")
    scripts = "".join(f"{name} = {function}\n" for name, function in PROJECT["scripts"].items())
    (info / "entry_points.txt").write_text(f"[console_scripts]\n{scripts}")


def pack(built: Path, python: Python, with_cuda: bool, out: Path) -> Path:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "contents")
        assemble(built, python, with_cuda, folder)
        command = [sys.executable, "-I", "-m", "wheel", "pack", "--dest-dir", temporary, str(folder)]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        (wheel,) = Path(temporary).glob("*.whl")
        if (size := wheel.stat().st_size / 1e6) >= MOST_MEGABYTES:
            raise SystemExit(f"The wheel would take {size:.1f} MB, and must take less than {MOST_MEGABYTES}")
        copy(wheel, out / wheel.name)
    return out / wheel.name


def main() -> None:
    parser = argparse.ArgumentParser("./dev wheel", description=__doc__)
    parser.add_argument("--python", default="python3", help="the interpreter to build for (%(default)s)")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="FOLDER", help="(dist/ in the checkout)")
    parser.add_argument("--clean", action="store_true", help="remove Bazel's folder afterwards, if this run made it")
    parser.add_argument("--built", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--nvcc", type=Path, required=True, help=argparse.SUPPRESS)  # there if the back end is built
    parser.add_argument("--no-build", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    python = examine(args.python)
    try:
        args.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SystemExit(f"Cannot make the folder {args.out}: {error.strerror}") from None

    clean = args.clean and not args.built.exists()
    try:
        if not args.no_build:
            targets = ["//cli:headrace", "//:back_ends", "//python:protos", f"//python:{python.binding}"]
            quiet = [] if sys.stderr.isatty() else ["--noshow_progress"]
            print(f"dev: building for {python.abi}", file=sys.stderr)
            bazel("build", "--show_result=0", *quiet, *targets, *(f"//:{name}" for name in LIBRARIES), python=python)
        wheel = pack(args.built, python, args.nvcc.exists(), args.out)
    finally:
        if clean:
            bazel("clean", "--expunge", python=python)
    print(f"{wheel}: {wheel.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
