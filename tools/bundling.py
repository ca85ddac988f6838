"""Copies built binaries with the libraries that they load, so that they run on a machine that has no toolchain.

Run it with the toolchain's Python. `bundle` also needs HEADRACE_PATCHELF, which `use_patchelf` in ./dev sets.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from elf import symbols

PREFIX = Path(sys.prefix)
# The toolchain's sysroot. The other machine needs this glibc or a later one.
GLIBC = (2, 28)
# Built only on a machine that has a CUDA toolkit.
BACK_END = "libheadrace_cuda.so"

# The other machine has its own glibc and CUDA.
_LEFT_OUT = re.compile(r"(lib(c|m|dl|rt|pthread|resolv|util)|ld-linux[\w-]+|libcu\w+|libnv[\w-]+)\.so.*")
# glibc ends a thread with the machine's unwinder, and C++ frames abort if they answer it with another. So the private
# copy serves only the libraries that need arithmetic which the libgcc of the oldest machines lacks.
_UNWINDER, _OLDEST_UNWINDER = "libgcc_s.so.1", (7, 0)
_STB_WEAK, _STB_GNU_UNIQUE = 2, 10


def _output(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def _readelf(option: str, binary: Path) -> str:
    return _output(PREFIX / "bin/x86_64-conda-linux-gnu-readelf", option, binary)


def copy(source: Path, target: Path) -> None:
    """Copies a file or a folder, without Bazel's and Python's by-products. Follows links, and leaves it writable."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        for child in source.iterdir():
            if child.name != "__pycache__" and not re.search(r"\.(params|runfiles\w*|repo_mapping)$", child.name):
                copy(child, target / child.name)
    else:
        shutil.copyfile(source, target)


def copy_stripped(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    _output(PREFIX / "bin/x86_64-conda-linux-gnu-strip", "--strip-unneeded", source, "-o", target)
    target.chmod(0o755)


def needed(binary: Path) -> list[str]:
    """The sonames that the binary itself names."""
    return re.findall(r"\(NEEDED\).*\[(.+)\]", _readelf("--dynamic", binary))


def third_party(binaries: Iterable[Path]) -> list[Path]:
    """The toolchain's libraries that the binaries load, directly or not, each under the name that is asked for."""
    waiting = list(binaries)
    own = {binary.name for binary in waiting}
    found: dict[str, Path] = {}
    while waiting:
        binary = waiting.pop()
        for name in needed(binary):
            if name in own or name in found or _LEFT_OUT.fullmatch(name):
                continue
            found[name] = PREFIX / "lib" / name
            if not found[name].exists():
                raise SystemExit(f"Cannot find {name}, which {binary} needs")
            waiting.append(found[name])
    return sorted(found.values())


def private_name(soname: str) -> str:
    """`libz.so.1` becomes `libz-headrace.so.1`: the same in the wheel and the archive, so that one op loads in both."""
    return soname.replace(".so", "-headrace.so", 1)


def weaken_unique_symbols(binary: Path) -> None:
    """The loader shares a STB_GNU_UNIQUE symbol across the process, whatever the soname.

    Two copies of libstdc++ or Abseil would then mix their statics, and crash.
    """
    before = binary.read_bytes()
    elf = bytearray(before)
    for info in (symbol.entry + 4 for symbol in symbols(before)):
        if elf[info] >> 4 == _STB_GNU_UNIQUE:
            elf[info] = _STB_WEAK << 4 | elf[info] & 0xF
    binary.write_bytes(elf)


def newest_version(binary: Path, family: str) -> tuple[int, int]:
    """Of the symbol versions such as GLIBC_2.17 that the binary asks for."""
    versions = re.findall(rf"Name: {family}_(\d+)\.(\d+)\S*\s+Flags", _readelf("--version-info", binary))
    return max(((int(major), int(minor)) for major, minor in versions), default=(0, 0))


def bundle(binaries: Mapping[Path, Path], lib: Path, search: Mapping[Path, Sequence[str]] | None = None) -> list[Path]:
    """Copies each binary to its target, and to `lib` all else that they load but the system's and NVIDIA's libraries.

    The copies are stripped, and find `lib` by a relative path; libheadrace.so and its plugins belong in that folder.
    They keep their names. The third parties' libraries get a `private_name`, so they can share a process with other
    copies of themselves. `search` gives some targets more folders to look in. Returns the originals of those libraries.
    """
    patchelf = os.environ["HEADRACE_PATCHELF"]
    libraries = third_party(binaries)
    names = {library.name: private_name(library.name) for library in libraries}

    def relocate(source: Path, target: Path) -> None:
        if (glibc := newest_version(source, "GLIBC")) > GLIBC:
            raise SystemExit(f"{source} needs glibc {glibc[0]}.{glibc[1]}, and must run on {GLIBC[0]}.{GLIBC[1]}")
        copy_stripped(source, target)
        weaken_unique_symbols(target)
        edits = ["--set-soname", target.name] if source in libraries else []
        for name in needed(source):
            if name in names and (name != _UNWINDER or newest_version(source, "GCC") > _OLDEST_UNWINDER):
                edits += ["--replace-needed", name, names[name]]
        if edits:
            _output(patchelf, *edits, target)
        folders = [str(Path("$ORIGIN", os.path.relpath(lib, target.parent))), *(search or {}).get(target, ())]
        _output(patchelf, "--set-rpath", ":".join(folders), target)

    copies = {**binaries, **{library: lib / names[library.name] for library in libraries}}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(relocate, copies, copies.values()))
    return libraries
