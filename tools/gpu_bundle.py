"""Packs what checks and times Headrace on a GPU, for a machine that has no toolchain and no network.

That machine needs a driver, the CUDA libraries, and Python 3.12 with NumPy; with PyTorch, there is also a race. There:

  tar xf headrace-gpu.tar.gz && headrace-gpu/run
"""

from __future__ import annotations

import argparse
import importlib.util
import sys
import tarfile
import tempfile
from pathlib import Path

from bundling import BACK_END, PREFIX, copy, copy_stripped, third_party
from project import ROOT

NAME = "headrace-gpu"
MOST_MEBIBYTES = 60

# What Headrace imports, and then pytest, which the op table does.
PACKAGES = ["google.protobuf", "google._upb", "ml_dtypes"]
PACKAGES += ["pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments"]
SOURCES = ["bench/*.py", "tests/*.py", "tests/ops/*.py"]

RUN = """#!/bin/sh
# Checks and times Headrace on this machine's GPU; see --help. PYTHON names another interpreter than python3.
exec "${PYTHON:-python3}" -B "$(dirname "$(readlink -f "$0")")/bench/gpu_check.py" "$@"
"""


def copy_package(name: str, site: Path) -> None:
    spec = importlib.util.find_spec(name)
    if spec is None:
        raise SystemExit(f"{PREFIX} lacks the package {name}")
    source = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
    copy(source, site.joinpath(*name.split(".")[:-1], source.name))


def assemble(built: Path, folder: Path) -> None:
    engine = Path("site/headrace/_engine.so")
    binaries = {"libheadrace.so": "lib/libheadrace.so", "cli/headrace": "bin/headrace", f"python/{engine}": str(engine)}
    if missing := [name for name in binaries if not (built / name).exists()]:
        raise SystemExit(f"{built} lacks {', '.join(missing)}")
    if (built / BACK_END).exists():
        binaries[BACK_END] = f"lib/{BACK_END}"
    else:
        print(f"{built} lacks {BACK_END}, so this bundle can use only virtual devices", file=sys.stderr)

    copy(built / "python/site/headrace", folder / "site/headrace")
    for source, target in binaries.items():
        copy_stripped(built / source, folder / target)
    for package in PACKAGES:
        copy_package(package, folder / "site")
    for path in (path for pattern in SOURCES for path in ROOT.glob(pattern)):
        copy(path, folder / path.relative_to(ROOT))
    # The binaries' own search paths yield to LD_LIBRARY_PATH, which gpu_check.py sets.
    for library in third_party([folder / "bin/headrace", *folder.rglob("*.so")]):
        copy_stripped(library, folder / "lib" / library.name)
    (folder / "run").write_text(RUN)
    (folder / "run").chmod(0o755)


def main() -> None:
    parser = argparse.ArgumentParser(
        "./dev gpu-bundle", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "out", nargs="?", type=Path, default=Path(f"{NAME}.tar.gz"), metavar="OUT", help="(%(default)s)"
    )
    parser.add_argument("--built", type=Path, required=True, metavar="FOLDER", help="the built files (Bazel's output)")
    args = parser.parse_args()
    out = args.out / f"{NAME}.tar.gz" if args.out.is_dir() else args.out

    with tempfile.TemporaryDirectory() as temporary:
        folder, packed = Path(temporary, NAME), Path(temporary, "packed")
        assemble(args.built, folder)
        with tarfile.open(packed, "w:gz", compresslevel=6) as archive:
            archive.add(folder, NAME)
        size = packed.stat().st_size / 2**20
        if size >= MOST_MEBIBYTES:
            raise SystemExit(f"The bundle would take {size:.1f} MiB, and must take less than {MOST_MEBIBYTES}")
        copy(packed, out)
    print(f"{out}: {size:.1f} MiB. On the other machine: tar xf {out.name} && {NAME}/run")


if __name__ == "__main__":
    main()
